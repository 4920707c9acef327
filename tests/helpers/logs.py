"""Build the contents of other tools' log files."""

import io
import json

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter
from tensorboard.util.tensor_util import make_tensor_proto


def make_monitor(rows, start=100.0, env_id="curiobench/doorkey-dense-v0"):
    return f"#{json.dumps({'t_start': start, 'env_id': env_id})}\nr,l,t\r\n" + rows


def make_npz(**arrays):
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


def make_events(scalars, time=1.0, tag="return"):
    content = io.BytesIO()
    writer = RecordWriter(content)
    for step, value in scalars:
        score = {"tensor": make_tensor_proto(value)} if step % 2 else {"simple_value": value}
        values = [Summary.Value(tag=tag, **score), Summary.Value(tag=f"{tag}/max", simple_value=9)]
        event = Event(wall_time=time, step=step, summary=Summary(value=values))
        writer.write(event.SerializeToString())
    return content.getvalue()
