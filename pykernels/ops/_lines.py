"""Which arrays the main loop of kernels/detail/product.cuh can read and write where they lie."""

import math
from typing import Any

import numpy as np

from pykernels import runtime as pk
from pykernels.ops._sizes import round_up
from pykernels.ops._tilings import LINE_BYTES, PIECE_ROWS, Tiling
from pykernels.ops.copy import copy, has_aligned_elements, is_aligned
from pykernels.runtime import Array
from pykernels.runtime.arguments import BoxMap
from pykernels.runtime.arrays import VECTOR_BYTES

_MAX_MAPPED_STRIDE = 2**40
# A box's coordinates are 32-bit integers, and can pass the edge by a tile or by the last share of a sum.
_MAX_MAPPED_LENGTH = 2**30


def element_strides(x: Array) -> list[int]:
    """The strides in elements, and 0 for an axis that has no second element."""
    return [stride // x.itemsize if length > 1 else 0 for stride, length in zip(x.strides, x.shape, strict=True)]


def has_contiguous_rows(x: Array) -> bool:
    """Whether the last axis is contiguous, and each element aligned to its size."""
    return has_aligned_elements(x) and element_strides(x)[-1] == (x.shape[-1] > 1)


def has_aligned_lines(x: Array) -> bool:
    """Whether the last axis is contiguous, and starts on a 16-byte boundary everywhere."""
    is_contiguous = x.shape[-1] == 1 or x.strides[-1] == x.itemsize
    return not x.size or (is_contiguous and is_aligned(x, VECTOR_BYTES, slice(-1)))


def padded_copy(x: Array) -> Array:
    """A copy of `x` that `has_aligned_lines`. Its padding is never written or read."""
    pitch = round_up(x.shape[-1], VECTOR_BYTES // x.itemsize)
    padded = pk.empty((*x.shape[:-1], pitch), x.dtype, f"copy of {x.buffer.name}")
    return copy(x, out=padded.strided(x.shape, padded.strides))


def as_mapped(x: Array) -> Array | None:
    """`x`, of four axes and with aligned lines, as the copy engine takes it, or None if it cannot.

    A batch axis along which `x` is broadcast gets length 1.
    """
    shape = [*(length if stride else 1 for length, stride in zip(x.shape, x.strides[:2], strict=False)), *x.shape[2:]]
    strides = [x.itemsize]
    for axis in (2, 1, 0):  # Each stride must step over the axes within it.
        least = round_up(strides[0] * shape[axis + 1], VECTOR_BYTES)
        strides.insert(0, x.strides[axis] if shape[axis] > 1 else least)
        if not least <= strides[0] < _MAX_MAPPED_STRIDE:
            return None
    return x.strided(shape, strides) if max(shape) <= _MAX_MAPPED_LENGTH else None


def touched(mapped: Array) -> float:
    """How many aligned 128 bytes the average line of a tile touches, if the array starts on such a boundary."""
    if mapped.shape[3] * mapped.itemsize <= LINE_BYTES // 2:
        return 1
    return 2 - math.gcd(mapped.strides[2], LINE_BYTES) / LINE_BYTES


def mapped_operand(mapped: Array, box_lines: int) -> Any:
    """The `pk::product::MappedOperand`."""
    return pk.struct(BoxMap(mapped, box_lines).packed(), np.bool_(mapped.shape[1] > 1), np.bool_(mapped.shape[0] > 1))


def mapped_output(out: Array) -> Array | None:
    """`out`, of shape `(outer, inner, m, n)`, as the copy engine takes it, or None if it cannot write there."""
    return as_mapped(out) if _has_whole_vectors(out) else None


def output_struct(out: Array, tiling: Tiling) -> Any:
    """The `pk::product::OutputFor<Tiles>` for `out`."""
    plain = pk.struct(out, *np.array(element_strides(out)[:3], np.int64), np.bool_(_has_whole_vectors(out)))
    mapped = tiling.writes_by_engine and mapped_output(out)
    return pk.struct(plain, BoxMap(mapped, PIECE_ROWS).packed()) if mapped else plain


def _has_whole_vectors(x: Array) -> bool:
    return has_aligned_lines(x) and x.shape[-1] * x.itemsize % VECTOR_BYTES == 0
