"""Pack the arguments of `decode_attention` and launch its kernels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from pykernels import runtime as pk
from pykernels.ops._attention_schedule import QUAD, record_length, schedule, sweep
from pykernels.ops._sizes import ceil_div, next_power_of_two, round_up
from pykernels.ops.copy import contiguous, copy, is_aligned
from pykernels.runtime import Array
from pykernels.runtime.arrays import VECTOR_BYTES

# This is kernels/decode_attention.cu's.
_MERGE_THREADS = 128

_CLEAR_THREADS = 256


@dataclass(frozen=True)
class Options:
    """The optional arrays, checked. `bias` is broadcast to the scores' shape."""

    lengths: Array | None
    mask: Array | None
    bias: Array | None
    indirection: Array | None
    scores: Array | None


def attend(q: Array, k: Array, v: Array, out: Array, scale: float, options: Options) -> None:
    """Launch the kernels that fill `out` and the scores."""
    (rows, heads, size), (_, cache_heads, positions, _) = q.shape, k.shape
    group, number, warp_size = heads // cache_heads, pk.accumulator(q.dtype), pk.target().warp_size
    block, splits = schedule(k, group)
    blocks_per_group = ceil_div(group, block.heads)
    partials = pk.empty((rows * heads, splits, record_length(size)), number, "partial results") if splits > 1 else None
    q, k, v = map(_in_vectors, (q, k, v))
    grid = rows * cache_heads * blocks_per_group * splits
    problem = pk.struct(
        *map(_strided, (q.strided((rows, heads, 1), q.strides), k, v)),
        *(_strided(array, in_bytes=True) for array in (options.bias, options.lengths)),
        *map(_strided, (options.mask, options.indirection, options.scores)),
        out,
        partials,
        number.type(scale),
        *map(pk.divisor, (blocks_per_group, splits, cache_heads)),
        pk.divisor(options.indirection.shape[1] if options.indirection else 1),
        *np.array(sweep(k, block, grid, blocks_per_group), np.uint32),
        *np.array([heads, group, positions, size, q.shape[-1]], np.uint32),
        np.bool_(options.bias is not None and options.bias.dtype == np.float32),
        np.bool_(options.lengths is not None and options.lengths.dtype == np.int64),
    )
    pk.launch(block.kernel, grid, block.warps * warp_size, (problem, *block.arguments), block.shared_bytes)
    if partials is not None:
        lanes = min(next_power_of_two(ceil_div(splits, QUAD)), warp_size)
        grid = ceil_div(rows * heads * ceil_div(size, QUAD) * lanes, _MERGE_THREADS)
        arguments = (problem, rows * heads, lanes)
        pk.launch(pk.instance("merge_splits", q.dtype), grid, _MERGE_THREADS, arguments, starts_early=True)


def aligned(x: Array) -> Array:
    """`x` with whatever strides it has, or a copy if its elements are not aligned."""
    return x if is_aligned(x, x.itemsize) else contiguous(x)


def _in_vectors(x: Array) -> Array:
    """`x` itself if whole vectors can read its heads. Otherwise a copy, with each head padded with zeros."""
    *outer, size = x.shape
    width = round_up(size, VECTOR_BYTES // x.itemsize)
    if width == size and x.strides[-1] == x.itemsize and is_aligned(x, VECTOR_BYTES, slice(-1)):
        return x
    padded = pk.empty((*outer, width), x.dtype, f"copy of {x.buffer.name}")
    if width != size and padded.size:
        count = padded.nbytes // VECTOR_BYTES
        pk.launch("clear<pk::Bits<16>>", ceil_div(count, _CLEAR_THREADS), _CLEAR_THREADS, (padded, count))
    copy(x, out=padded.strided(x.shape, padded.strides))
    return padded


def _strided(x: Array | None, in_bytes: bool = False) -> Any:
    """A `Strided` of the first three axes. One axis is the batch row, and two are the row and the position."""
    if x is None or not x.size:
        return pk.struct(None, *np.zeros(3, np.int64))
    strides = {1: (x.strides[0], 0, 0), 2: (x.strides[0], 0, x.strides[-1])}.get(x.ndim, x.strides[:3])
    return pk.struct(x, *np.array(strides, np.int64) // (1 if in_bytes else x.itemsize))
