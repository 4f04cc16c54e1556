"""Two-dimensional convolution, channels last."""

import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pykernels import runtime as pk
from pykernels.ops._lines import (
    as_mapped,
    element_strides,
    has_aligned_lines,
    has_contiguous_rows,
    mapped_operand,
    mapped_output,
    output_struct,
    padded_copy,
    touched,
)
from pykernels.ops._matrices import Matrices
from pykernels.ops._product import Product
from pykernels.ops._sizes import ceil_div, round_up
from pykernels.ops._tilings import LINE_BYTES, Access
from pykernels.runtime import Array
from pykernels.runtime.arguments import BoxMap
from pykernels.runtime.arrays import VECTOR_BYTES

#: One number for both axes, or `(height, width)`.
Pair = int | Sequence[int]

# Up to so many 16-bit channels are read one by one. Padded to 16 bytes, they would double the work.
_NARROW_CHANNELS = 4


class _Axis(NamedTuple):
    length: int
    taps: int
    stride: int
    padding: int
    dilation: int

    @property
    def padded(self) -> int:
        return self.length + 2 * self.padding

    @property
    def reach(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def outputs(self) -> int:
        return (self.padded - self.reach) // self.stride + 1

    @property
    def walk(self) -> tuple[int, int, int]:
        """Where the windows start, as `BoxMap.walks` has it."""
        return -self.padding, self.padding - (self.reach - 1), self.stride

    @property
    def can_walk(self) -> bool:
        """Whether the copy engine's fields hold that, and a tap's offset."""
        return all(-128 <= edge < 128 for edge in self.walk[:2]) and self.stride <= 8 and self.reach <= 256


def _pair(name: str, value: Any, least: int) -> list[int]:
    pair = list(value) if isinstance(value, list | tuple) else [value, value]
    if len(pair) != 2 or not all(isinstance(each, numbers.Integral) for each in pair):
        raise TypeError(f"{name} is {value!r}; pass an integer, or one each for the height and the width")
    if not all(least <= each < 2**31 for each in pair):
        raise ValueError(f"{name} is {value}; pass {least} or more, and less than 2**31")
    return list(map(int, pair))


def _axes(x: Any, w: Any, stride: Pair, padding: Pair, dilation: Pair) -> list[_Axis]:
    options = _pair("stride", stride, 1), _pair("padding", padding, 0), _pair("dilation", dilation, 1)
    axes = list(map(_Axis, x.shape[1:3], w.shape[1:3], *options))
    for name, axis in zip(("height", "width"), axes, strict=True):
        if not axis.taps:
            raise ValueError(f"w has shape {w.shape}; pass filters with a {name} of 1 or more")
        if axis.reach > axis.padded:
            raise ValueError(f"the filters span a {name} of {axis.reach}; x has {axis.padded} with its padding")
        if axis.padded >= 2**31:
            raise ValueError(f"x has a {name} of {axis.padded} with its padding; pass less than 2**31")
    return axes


def _reference(x: Any, w: Any, stride: Pair = 1, padding: Pair = 0, dilation: Pair = 1) -> Any:
    down, side = _axes(x, w, stride, padding, dilation)
    padded = np.zeros((len(x), down.padded, side.padded, x.shape[3]))
    padded[:, down.padding : down.padding + down.length, side.padding : side.padding + side.length] = x
    total = 0
    for r, s in np.ndindex(*w.shape[1:3]):
        shifted = padded[:, r * down.dilation :: down.stride, s * side.dilation :: side.stride]
        total = total + np.tensordot(shifted[:, : down.outputs, : side.outputs], w[:, r, s], (3, 1))
    return total


def _arguments(
    array: Any,
    n: int,
    h: int,
    w: int,
    c: int,
    k: int,
    taps: Pair = 3,
    stride: Pair = 1,
    padding: Pair = 0,
    dilation: Pair = 1,
) -> dict[str, Any]:
    options = {"stride": stride, "padding": padding, "dilation": dilation}
    return {"x": array(n, h, w, c), "w": array(k, *_pair("taps", taps, 0), c), **options}


def _flops(x: Any, w: Any, stride: Pair = 1, padding: Pair = 0, dilation: Pair = 1) -> int:
    down, side = _axes(x, w, stride, padding, dilation)
    return int(2 * x.shape[0] * down.outputs * side.outputs * math.prod(w.shape))


def _in_torch(torch: Any, x: Any, w: Any, **options: Pair) -> Any:
    return torch.nn.functional.conv2d(x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2), **options).permute(0, 2, 3, 1)


@pk.operator(
    reference=_reference,
    arguments=_arguments,
    cases=[
        {"n": 1, "h": 2, "w": 3, "c": 8, "k": 64, "taps": (1, 2), "stride": 2, "padding": (0, 1)},
        {"n": 2, "h": 7, "w": 6, "c": 11, "k": 67, "padding": 1},
        {"n": 1, "h": 9, "w": 8, "c": 176, "k": 3, "taps": (3, 2), "stride": (2, 3), "dilation": (2, 3), "padding": 2},
        {"n": 2, "h": 6, "w": 7, "c": 3, "k": 8, "taps": 5, "stride": 2, "padding": 2, "dtype": "float16"},
        {"n": 2, "h": 3, "w": 3, "c": 8, "k": 64, "taps": 1, "dtype": "float32"},
    ],
    benchmarks=[
        {"n": 32, "h": 56, "w": 56, "c": 128, "k": 128, "padding": 1, "dtype": dtype}
        for dtype in ("float16", "float64")
    ],
    peers={"torch": _in_torch},
    flops=_flops,
)
def conv2d(x: Array, w: Array, *, stride: Pair = 1, padding: Pair = 0, dilation: Pair = 1) -> Array:
    """Cross-correlate images `x`, `[N, H, W, C]`, with filters `w`, `[K, R, S, C]`, to give `[N, P, Q, K]`.

    `stride`, `padding` and `dilation` are each one number or `(height, width)`. The padding is zeros, on both sides,
    so `P = (H + 2 * padding - dilation * (R - 1) - 1) // stride + 1`. No matrix of windows is ever stored.

    >>> pk.conv2d(np.arange(4.0).reshape(1, 1, 4, 1), np.array([1.0, 10.0]).reshape(1, 1, 2, 1)).ravel()
    array([10., 21., 32.])
    """
    pk.require_floats(x=x, w=w)
    for name, array, form in (("x", x, "[N, H, W, C]"), ("w", w, "[K, R, S, C]")):
        if array.ndim != 4:
            raise ValueError(f"{name} has shape {array.shape}; pass {form}")
    channels, filters = x.shape[3], w.shape[0]
    if w.shape[3] != channels:
        raise ValueError(f"w has {w.shape[3]} channels; x has {channels}, so pass {channels}")
    down, side = _axes(x, w, stride, padding, dilation)
    out = pk.empty((x.shape[0], down.outputs, side.outputs, filters), x.dtype)
    if not out.size:
        return out
    matrix = out.strided((1, 1, out.size // filters, filters), (0, 0, *out.strides[2:]))
    is_pointwise = all((axis.taps, axis.stride, axis.padding) == (1, 1, 0) for axis in (down, side))
    if is_pointwise and x.is_contiguous and has_aligned_lines(x):
        pixels = x.strided((1, 1, matrix.shape[2], channels), (0, 0, channels * x.itemsize, x.itemsize))
        weights = w.strided((channels, filters), (w.strides[3], w.strides[0]))
        Matrices.of(pixels, weights, matrix).multiply("conv2d_pointwise")
    else:
        _slide(x, w, down, side, matrix)
    return out


def _slide(x: Array, w: Array, down: _Axis, side: _Axis, matrix: Array) -> None:
    channels = x.shape[3]
    is_narrow = x.itemsize == 2 and channels <= _NARROW_CHANNELS
    width = _NARROW_CHANNELS if is_narrow else VECTOR_BYTES // x.itemsize
    product = Product(x.dtype, matrix.shape[2], matrix.shape[3], down.taps * side.taps * round_up(channels, width))
    mapped = _as_mapped(x, w, down, side)
    lines = (touched(mapped[0]), touched(mapped[1])) if mapped else None
    tiling = product.tiling(Access(bool(mapped_output(matrix)), lines, is_narrow=is_narrow))
    if mapped and tiling.by_engine:
        width, images = LINE_BYTES // x.itemsize, BoxMap(mapped[0], tiling.rows, (side.walk, down.walk))
        operands = images.packed(), mapped_operand(mapped[1], tiling.cols // tiling.cluster)
    else:
        operands = _images(x, is_narrow), _images(w, is_narrow)
    vectors, last_count = pk.divisor(ceil_div(channels, width) or 1), np.uint32((channels - 1) % width + 1)
    window = pk.struct(_axis_struct(down), _axis_struct(side), vectors, last_count)
    product.launch("conv2d", tiling, [width], (*operands, window, output_struct(matrix, tiling)))


def _as_mapped(x: Array, w: Array, *axes: _Axis) -> tuple[Array, Array] | None:
    """The images, and the filters as a matrix, if the copy engine can load them."""
    if not x.size or x.shape[3] * x.itemsize % LINE_BYTES or not all(axis.can_walk for axis in axes):
        return None
    if not (has_aligned_lines(x) and has_aligned_lines(w) and w.is_contiguous):
        return None
    depth = math.prod(w.shape[1:])
    images, filters = (
        as_mapped(x),
        as_mapped(w.strided((1, 1, w.shape[0], depth), (0, 0, depth * w.itemsize, w.itemsize))),
    )
    return (images, filters) if images and filters and images.shape == x.shape else None


def _images(x: Array, is_narrow: bool) -> Any:
    is_readable = has_contiguous_rows(x) if is_narrow else has_aligned_lines(x)
    x = x if is_readable else padded_copy(x)
    return pk.struct(x, *np.array(element_strides(x)[:3], np.int64))


def _axis_struct(axis: _Axis) -> Any:
    numbers = np.array([axis.length, axis.stride, axis.padding, axis.dilation], np.uint32)
    return pk.struct(pk.divisor(axis.outputs, np.uint64), pk.divisor(axis.taps), *numbers)
