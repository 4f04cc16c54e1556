"""One decoding step of attention, which can also give its scores."""

import math
import numbers
from typing import Any

import numpy as np

from pykernels import runtime as pk
from pykernels.ops._attention import Options, aligned, attend
from pykernels.ops.copy import is_aligned
from pykernels.runtime import Array

_MAX_HEAD_SIZE = 256
_MAX_POSITIONS = 2**31 - 1


def _reference(
    q: Any,
    k: Any,
    v: Any,
    lengths: Any = None,
    mask: Any = None,
    bias: Any = None,
    cache_indirection: Any = None,
    scale: float | None = None,
    scores_out: Any = None,
) -> Any:
    (rows, heads, size), (_, cache_heads, positions, _) = q.shape, k.shape
    if not 1 <= size <= _MAX_HEAD_SIZE:
        raise ValueError("the head size is out of range")
    if not q.size:
        return q
    kept = np.ones((rows, positions), bool) if mask is None else mask
    if lengths is not None:
        kept = kept & (np.arange(positions) < lengths[:, None])
    if cache_indirection is not None:
        beams, beam = cache_indirection.shape[1], cache_indirection.reshape(rows, positions)
        kept = kept & (beam >= 0) & (beam < beams)
        sources = (np.arange(rows) // beams * beams)[:, None] + np.where(kept, beam, 0)
        k, v = (cache[sources, :, np.arange(positions)].swapaxes(1, 2) for cache in (k, v))
    grouped = (rows, cache_heads, heads // cache_heads)
    scores = (q.reshape(*grouped, size) @ k.swapaxes(2, 3)).reshape(rows, heads, positions)
    scores = scores * (size**-0.5 if scale is None else scale) + (0 if bias is None else bias)
    scores = np.where(kept[:, None], scores, -np.inf)
    if scores_out is not None:
        scores_out[...] = scores
    peak = scores.max(axis=2, keepdims=True) if positions else 0.0
    weights = np.exp(scores - np.where(peak == -np.inf, 0, peak))
    total = weights.sum(axis=2, keepdims=True)
    sums = weights.reshape(*grouped, positions) @ np.where(kept[:, None, :, None], v, 0)
    return np.where(total == 0, 0, sums.reshape(q.shape) / total)


def _in_torch(_torch: Any, q: Any, k: Any, v: Any, mask: Any = None, bias: Any = None) -> Any:
    """With the scores, which rules out fused attention."""
    grouped = (*k.shape[:2], q.shape[1] // k.shape[1], -1)
    scores = ((q * q.shape[2] ** -0.5).reshape(grouped) @ k.mT).flatten(1, 2).float()
    scores = scores if bias is None else scores + bias
    scores = scores if mask is None else scores.masked_fill(~mask[:, None], -math.inf)
    return (scores.softmax(2).to(v.dtype).reshape(grouped) @ v).flatten(1, 2), scores


def _arguments(
    array: Any, t: int, d: int, b: int = 1, hkv: int = 1, group: int = 1, masked: bool = False
) -> dict[str, Any]:
    options = {"mask": array(b, t, dtype=bool), "bias": array(b, hkv * group, t)} if masked else {}
    return {"q": array(b, hkv * group, d), "k": array(b, hkv, t, d), "v": array(b, hkv, t, d)} | options


@pk.operator(
    reference=_reference,
    arguments=_arguments,
    cases=[
        {"t": 37, "d": 64, "b": 2, "hkv": 2, "masked": True},
        {"t": 4100, "d": 20},
        {"t": 40, "d": 64, "hkv": 2, "group": 3, "dtype": "float16"},
        {"t": 21, "d": 96, "group": 9, "masked": True, "dtype": "bfloat16"},
        {"t": 20, "d": 72, "group": 2, "dtype": "bfloat16"},
        {"t": 20, "d": 256, "group": 2, "dtype": "float16"},
        {"t": 20, "d": 40, "group": 3, "dtype": "float32"},
    ],
    benchmarks=[
        {"t": 1500, "d": 64, "b": 40, "hkv": 20, "dtype": "float16"},
        {"t": 1500, "d": 64, "b": 5, "hkv": 20, "dtype": "float16"},
        {"t": 32768, "d": 128, "hkv": 8, "dtype": "float16"},
        {"t": 4096, "d": 128, "b": 16, "hkv": 8, "group": 4, "dtype": "bfloat16"},
    ],
    peers={"torch": _in_torch},
)
def decode_attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    lengths: Array | None = None,
    mask: Array | None = None,
    bias: Array | None = None,
    cache_indirection: Array | None = None,
    scale: float | None = None,
    scores_out: Array | None = None,
) -> Array:
    """Attention of one query for each head over a cache: `softmax(scale * q @ k.T + bias) @ v`, as `[B, H, D]`.

    The cache is never read at a position that is left out, so it may hold anything there. A head with no position left,
    or with only scores of -inf, gives zeros.

    Args:
        q: `[B, H, D]`, with `D` from 1 to 256.
        k: `[B, Hkv, T, D]`, where `Hkv` divides `H`. Each `H // Hkv` neighbouring heads share a cache.
        v: The same shape as `k`.
        lengths: int32 or int64 `[B]`. Positions at or past it are left out.
        mask: bool `[B, T]`. Positions where it is false are left out.
        bias: Broadcasts to `[B, H, T]`, in the type of `q` or in float32.
        cache_indirection: int32 `[B // beams, beams, T]`: the beam of its own group whose cache each row reads at each
            position. A position whose value is not a beam is left out.
        scale: `1 / sqrt(D)` by default.
        scores_out: float32 `[B, H, T]`. It receives the scores before the softmax, and -inf where left out.

    >>> q, cache = np.zeros((1, 1, 2)), np.array([[[[1.0, 2.0], [3.0, 4.0], [np.nan, np.nan]]]])
    >>> pk.decode_attention(q, cache, cache, lengths=np.array([2]))
    array([[[2., 3.]]])
    """
    _check_cache(q, k, v)
    (rows, heads, size), positions = q.shape, k.shape[2]
    if not isinstance(scale, numbers.Real | None):
        raise TypeError(f"scale is {type(scale).__name__}; pass a number")
    if scores_out is not None and not is_aligned(pk.output(scores_out, (rows, heads, positions), np.dtype("f4")), 4):
        raise ValueError("scores_out is not aligned to its 4-byte elements; pass an array that is")
    options = Options(
        lengths=lengths and _checked("lengths", lengths, (rows,), np.int32, np.int64),
        mask=mask and _checked("mask", mask, (rows, positions), np.bool_),
        bias=bias and _checked("bias", _broadcast(bias, rows, heads, positions), None, q.dtype, np.float32),
        indirection=cache_indirection and _checked_indirection(cache_indirection, rows, positions),
        scores=scores_out,
    )
    out = pk.empty(q.shape, q.dtype)
    if out.size:
        attend(q, k, v, out, size**-0.5 if scale is None else float(scale), options)
    return out


def _check_cache(q: Array, k: Array, v: Array) -> None:
    pk.require_floats(q=q, k=k, v=v)
    if q.ndim != 3:
        raise ValueError(f"q has shape {q.shape}; pass [B, H, D]")
    rows, heads, size = q.shape
    if k.ndim != 4 or k.shape[::3] != (rows, size):
        raise ValueError(f"k has shape {k.shape}; q has {q.shape}, so pass [{rows}, Hkv, T, {size}]")
    if v.shape != k.shape:
        raise ValueError(f"v has shape {v.shape}; k has {k.shape}, so pass that")
    if heads and (not k.shape[1] or heads % k.shape[1]):
        raise ValueError(f"k has {k.shape[1]} heads; q has {heads}, so pass a number that divides that")
    if not 1 <= size <= _MAX_HEAD_SIZE:
        raise ValueError(f"the head size is {size}; pass 1 to {_MAX_HEAD_SIZE}")
    if k.shape[2] > _MAX_POSITIONS:
        raise ValueError(f"k has {k.shape[2]} positions; pass at most {_MAX_POSITIONS}")


def _checked(name: str, array: Array, shape: tuple[int, ...] | None, *dtypes: Any) -> Array:
    if array.dtype not in dtypes:
        names = dict.fromkeys(np.dtype(dtype).name for dtype in dtypes)
        raise TypeError(f"{name} is {array.dtype}; pass {' or '.join(names)}")
    if shape not in (None, array.shape):
        raise ValueError(f"{name} has shape {array.shape}; pass {shape}")
    return aligned(array)


def _checked_indirection(table: Array, rows: int, positions: int) -> Array:
    if table.ndim != 3 or (table.shape[0] * table.shape[1], table.shape[2]) != (rows, positions):
        raise ValueError(f"cache_indirection has shape {table.shape}; pass [{rows} // beams, beams, {positions}]")
    return _checked("cache_indirection", table, None, np.int32)


def _broadcast(bias: Array, *shape: int) -> Array:
    missing = len(shape) - bias.ndim
    if missing < 0 or any(length not in (1, full) for length, full in zip(bias.shape, shape[missing:], strict=True)):
        raise ValueError(f"bias has shape {bias.shape}; pass one that broadcasts to {shape}")
    strides = [stride if length > 1 else 0 for stride, length in zip(bias.strides, bias.shape, strict=True)]
    return bias.strided(shape, [0] * missing + strides)
