import pytest
import torch

from curiobench.checking.synthetic import round_trip_checkpoint
from curiobench.learning.block_sparse import pack_tensor, unpack_tensor


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.uint8, torch.bool])
def test_pack_tensor_round_trips_through_a_checkpoint(dtype):
    tensor = torch.zeros(2, 1001, 51, dtype=dtype)
    tensor[:, :7] = tensor[-1, -1, -1] = 1
    packed = round_trip_checkpoint(pack_tensor(tensor))
    assert packed["blocks"].nbytes < 0.02 * tensor.nbytes
    torch.testing.assert_close(unpack_tensor(packed), tensor, rtol=0, atol=0)


def test_pack_tensor_keeps_negative_zero():
    tensor = torch.zeros(100_000)
    tensor[500] = -0.0
    assert unpack_tensor(pack_tensor(tensor)).signbit().nonzero().tolist() == [[500]]


@pytest.mark.parametrize("tensor", [torch.ones(100_000), torch.zeros(9), torch.zeros(400, 400).T])
def test_pack_tensor_returns_a_full_small_or_transposed_tensor_uncopied(tensor):
    assert pack_tensor(tensor) is tensor
