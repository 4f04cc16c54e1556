"""Bring the operands of `a @ b`, with any strides and batch axes, into the form that the matrix loader takes."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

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
from pykernels.ops._product import Product
from pykernels.ops._tilings import LINE_BYTES, Access, Tiling
from pykernels.runtime import Array, Mode
from pykernels.runtime.arrays import Shape


def operands(array: Any, m: int, n: int, k: int, batch: int = 1) -> dict[str, Any]:
    """The `arguments` of a matrix product."""
    return {"a": array(batch, m, k), "b": array(batch, k, n)}


def product_flops(a: Any, b: Any, **_options: Any) -> int:
    """The `flops` of a matrix product."""
    return int(2 * math.prod(a.shape) * b.shape[-1])


def result_shape(a: Array, b: Array) -> Shape:
    """The shape of `a @ b`. Raises TypeError or ValueError if they cannot be multiplied."""
    pk.require_floats(a=a, b=b)
    for name, x in (("a", a), ("b", b)):
        if x.ndim < 2:
            raise ValueError(f"{name} has shape {x.shape}; pass at least two axes")
    if a.shape[-1] != b.shape[-2]:
        raise ValueError(f"b has {b.shape[-2]} rows; a has {a.shape[-1]} columns, so pass {a.shape[-1]}")
    try:
        return (*np.broadcast_shapes(a.shape[:-2], b.shape[:-2]), a.shape[-2], b.shape[-1])
    except ValueError:
        raise ValueError(f"the batch axes of a, {a.shape[:-2]}, and of b, {b.shape[:-2]}, do not broadcast") from None


def can_write(out: Array) -> bool:
    """Whether the kernels can write to `out` itself: its rows are contiguous, and its batch is regular enough."""
    return has_contiguous_rows(out) and _joins(out, range(out.ndim - 3))


@dataclass(frozen=True)
class Matrices:
    """`a`, the transpose of `b`, and `out`, each with two batch axes."""

    a: Array
    b: Array
    out: Array

    @staticmethod
    def of(a: Array, b: Array, out: Array) -> "Matrices":
        """Copies an operand only if neither its rows nor its columns are aligned, or its batch is too irregular."""
        batch = out.shape[:-2]
        factors = [_broadcast(_loadable(x), batch) for x in (a, b.transposed())]
        for split in range(len(batch) + 1):
            if all(_splits(x, split) for x in (*factors, out)):
                break
        else:
            split = len(batch) - 1
            factors = [x if _splits(x, split) else padded_copy(x) for x in factors]
        return Matrices(*(_with_two_batch_axes(x, split) for x in (*factors, out)))

    @property
    def product(self) -> Product:
        outer, inner, m, n = self.out.shape
        return Product(self.a.dtype, m, n, self.a.shape[-1], outer, inner)

    @functools.cached_property
    def access(self) -> Access:
        a, b = map(_as_mapped, (self.a, self.b))
        lines = (touched(a), touched(b)) if a and b and self.product.k else None
        return Access(bool(mapped_output(self.out)), lines, not has_aligned_lines(self.a))

    def tiling(self) -> Tiling:
        return self.product.tiling(self.access)

    def multiply(self, kernel: str, mode: Mode = "write") -> None:
        """Launch `kernel` once, or for the upper and the lower rows where two launches would finish sooner."""
        parts = [self]
        if rows := self.product.upper_rows(self.access):
            spans = (0, rows), (rows, self.product.m)
            parts = [Matrices(_rows(self.a, *span), self.b, _rows(self.out, *span)) for span in spans]
        for part in parts:
            part.launch(kernel, part.tiling(), [], mode=mode)

    def launch(
        self, kernel: str, tiling: Tiling, parameters: Sequence[Any], *arguments: Any, mode: Mode = "write"
    ) -> None:
        """Launch `kernel<Tiles, kTransposesA, kTransposesB, parameters...>(schedule, a, b, out, arguments...)`."""
        if tiling.by_engine:
            factors = _mapped_operand(self.a, tiling.rows), _mapped_operand(self.b, tiling.cols // tiling.cluster)
        else:
            factors = _operand(self.a), _operand(self.b)
        parameters = not has_aligned_lines(self.a), not has_aligned_lines(self.b), *parameters
        self.product.launch(kernel, tiling, parameters, (*factors, output_struct(self.out, tiling), *arguments), mode)


def _rows(x: Array, start: int, end: int) -> Array:
    return x.strided((*x.shape[:2], end - start, x.shape[3]), x.strides, start * x.strides[2])


def _loadable(x: Array) -> Array:
    if has_aligned_lines(x) or has_aligned_lines(x.transposed()):
        return x
    # The copy is fastest along the axis that is already nearest to contiguous.
    down, across = (abs(stride) or math.inf for stride in element_strides(x)[-2:])
    return padded_copy(x.transposed()).transposed() if down < across else padded_copy(x)


def _operand(x: Array) -> Any:
    outer, inner, down, across = element_strides(x)
    return pk.struct(x, *np.array([outer, inner, down if has_aligned_lines(x) else across], np.int64))


def _as_mapped(x: Array) -> Array | None:
    return as_mapped(x if has_aligned_lines(x) else x.transposed())


def _mapped_operand(x: Array, rows: int) -> Any:
    mapped = _as_mapped(x)
    assert mapped
    return mapped_operand(mapped, rows if has_aligned_lines(x) else LINE_BYTES // x.itemsize)


def _broadcast(x: Array, batch: Shape) -> Array:
    strides = [stride if length > 1 else 0 for stride, length in zip(x.strides[:-2], x.shape, strict=False)]
    return x.strided((*batch, *x.shape[-2:]), (*[0] * (len(batch) - len(strides)), *strides, *x.strides[-2:]))


def _joins(x: Array, axes: Sequence[int]) -> bool:
    """Whether one stride steps through these axes."""
    long = [axis for axis in axes if x.shape[axis] > 1]
    return all(x.strides[i] == x.strides[j] * x.shape[j] for i, j in itertools.pairwise(long))


def _splits(x: Array, split: int) -> bool:
    return _joins(x, range(split)) and _joins(x, range(split, x.ndim - 2))


def _with_two_batch_axes(x: Array, split: int) -> Array:
    groups = range(split), range(split, x.ndim - 2)
    lengths = [math.prod(x.shape[axis] for axis in axes) for axes in groups]
    strides = [next((x.strides[axis] for axis in reversed(axes) if x.shape[axis] > 1), 0) for axes in groups]
    return x.strided((*lengths, *x.shape[-2:]), (*strides, *x.strides[-2:]))
