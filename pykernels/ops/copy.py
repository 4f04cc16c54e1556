"""Copy between arrays with any strides. The other operators take views through it."""

import math
from typing import Any, NamedTuple

import numpy as np

from pykernels import runtime as pk
from pykernels.ops._sizes import ceil_div
from pykernels.runtime import Array, Mode
from pykernels.runtime.arrays import VECTOR_BYTES

_THREADS = 256
_UNITS_PER_BLOCK = _THREADS * 4
_MAX_AXES = 6

#: One type of each size, and those that can be added.
ANY_SIZE = (np.uint8, *pk.FLOATS, np.complex128)


class _Axis(NamedTuple):
    length: int
    in_stride: int
    out_stride: int


def _arguments(array: Any, rows: int, cols: int) -> dict[str, Any]:
    return {"x": array(rows, cols)}


@pk.operator(
    reference=lambda x: x.copy(),
    arguments=_arguments,
    dtypes=ANY_SIZE,
    cases=[{"rows": 33, "cols": 65}, {"rows": 64, "cols": 80, "dtype": "uint8"}],
    benchmarks=[{"rows": 8192, "cols": 8192, "dtype": "float16"}],
    peers={"torch": lambda _torch, x: x.clone(), "cupy": lambda _cupy, x: x.copy()},
)
def copy(x: Array, *, out: Array | None = None, mode: Mode = "write") -> Array:
    """A contiguous copy of `x`, or `x` written or added to `out`. Either can have any strides.

    >>> pk.copy(np.arange(6.0)[::-2])
    array([5., 3., 1.])
    """
    out = pk.output(out, x.shape, x.dtype, mode)
    if mode == "add":
        pk.require_floats(x=x)
        if not has_aligned_elements(out):
            raise ValueError(f"out is not aligned to its {out.itemsize}-byte elements, so it cannot be added to")
        x = x if has_aligned_elements(x) else copy(x)
    if mode != "skip" and x.size:
        _copy_units(x, out, mode)
    return out


def contiguous(x: Array, alignment: int | None = None) -> Array:
    """`x` itself if it is contiguous and aligned (by default, to its elements), else such a copy."""
    is_aligned = x.alignment % math.gcd(alignment or x.itemsize, VECTOR_BYTES) == 0
    return x if x.is_contiguous and is_aligned else copy(x, out=pk.empty(x.shape, x.dtype, f"copy of {x.buffer.name}"))


def widest_unit(x: Array, out: Array) -> int:
    """The most bytes that `copy` can move between these arrays in one access."""
    run, *axes = _merged_axes(x, out)
    strides = [stride for axis in axes for stride in axis[1:]]
    return math.gcd(VECTOR_BYTES, x.alignment, out.alignment, run.length, *strides)


def element_type(x: Array, mode: Mode, size_bytes: int) -> tuple[Any, str]:
    """The template arguments `T` and `kMode` of a kernel that writes or adds the elements of `x`."""
    return (x.dtype, "pk::Mode::kAdd") if mode == "add" else (f"pk::Bits<{size_bytes}>", "pk::Mode::kWrite")


def is_aligned(x: Array, size_bytes: int, axes: slice = slice(None)) -> bool:
    """Whether every step along `axes` starts at a multiple of `size_bytes`."""
    steps = (stride for stride, length in zip(x.strides[axes], x.shape[axes], strict=True) if length > 1)
    return math.gcd(x.alignment, *steps) % size_bytes == 0


def has_aligned_elements(x: Array) -> bool:
    """Whether each element starts on a multiple of its size."""
    return math.gcd(x.alignment, *x.strides) % x.itemsize == 0


def _merged_axes(x: Array, out: Array) -> list[_Axis]:
    """The axes in the order of `out`'s memory, with neighbours joined. The first is a run of contiguous bytes."""
    axes = [_Axis(x.itemsize, 1, 1)]
    for axis in sorted(map(_Axis, x.shape, x.strides, out.strides), key=lambda axis: abs(axis.out_stride)):
        last = axes[-1]
        if axis[1:] == (last.length * last.in_stride, last.length * last.out_stride):
            axes[-1] = last._replace(length=last.length * axis.length)
        elif axis.length > 1:
            axes.append(axis)
    return axes


def _copy_units(x: Array, out: Array, mode: Mode) -> None:
    unit = x.itemsize if mode == "add" else widest_unit(x, out)
    run, *outer = _merged_axes(x, out)
    axes = [axis for axis in (_Axis(run.length // unit, unit, unit), *outer) if axis.length > 1]
    inner, peeled = axes[:_MAX_AXES], axes[_MAX_AXES:]
    fields = [
        pk.struct(pk.divisor(axis.length, np.uint64), *np.array(axis[1:], np.int64) // unit)
        for axis in inner + [_Axis(1, 0, 0)] * (_MAX_AXES - len(inner))
    ]
    size = math.prod(axis.length for axis in inner)
    for index in np.ndindex(*(axis.length for axis in peeled)):
        source = x.strided((), (), sum(i * axis.in_stride for i, axis in zip(index, peeled, strict=True)))
        destination = out.strided((), (), sum(i * axis.out_stride for i, axis in zip(index, peeled, strict=True)))
        pk.launch(
            pk.instance("copy_strided", *element_type(x, mode, unit)),
            ceil_div(size, _UNITS_PER_BLOCK),
            _THREADS,
            (source, destination, size, pk.struct(*fields, np.int32(len(inner)))),
        )
