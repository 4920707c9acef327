"""Store a large tensor without its blocks of zero bytes.

Replay buffers, queues and count tables are allocated at their capacity. In this form a checkpoint
grows with their filled part, whichever axis they fill along.
"""

from typing import Any

import torch
from torch import Tensor

_BLOCK_BYTES = 256
_MIN_TENSOR_BYTES = 2**16
_MAX_NONZERO_FRACTION = 0.9  # of the blocks; above it, the copy is not worth the saved bytes

# The tensor itself, or its shape, dtype, nonzero blocks, their indices, and the remaining bytes.
type PackedTensor = Tensor | dict[str, Any]


def pack_tensor(tensor: Tensor) -> PackedTensor:
    """Return the nonzero blocks of `tensor`, or `tensor` uncopied if they are not much smaller."""
    is_flat = tensor.layout == torch.strided and tensor.is_contiguous() and not tensor.is_complex()
    if not is_flat or tensor.nbytes < _MIN_TENSOR_BYTES:
        return tensor
    blocks, remainder = _split_into_blocks(tensor)
    indices = blocks.amax(1).nonzero()[:, 0]
    if len(indices) > _MAX_NONZERO_FRACTION * len(blocks):
        return tensor
    return {
        "shape": tuple(tensor.shape),
        "dtype": tensor.dtype,
        "indices": indices,
        "blocks": blocks.index_select(0, indices),
        "remainder": remainder.clone(),  # torch.save would write a view's whole storage
    }


def unpack_tensor(packed: PackedTensor) -> Tensor:
    """Invert `pack_tensor`, bit for bit."""
    if isinstance(packed, Tensor):
        return packed
    tensor = packed["blocks"].new_zeros(packed["shape"], dtype=packed["dtype"])
    blocks, remainder = _split_into_blocks(tensor)
    blocks[packed["indices"]] = packed["blocks"]
    remainder.copy_(packed["remainder"])
    return tensor


def _split_into_blocks(tensor: Tensor) -> tuple[Tensor, Tensor]:
    """Return views of `tensor`'s bytes: a row for each whole block, and the remainder."""
    content = tensor.view(-1).view(torch.uint8)
    end = len(content) - len(content) % _BLOCK_BYTES
    return content[:end].view(-1, _BLOCK_BYTES), content[end:]
