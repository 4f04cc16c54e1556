"""A matrix product and reductions of its rows, in one pass."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from pykernels import runtime as pk
from pykernels.ops._matrices import Matrices, operands, product_flops, result_shape
from pykernels.ops._reductions import Reduction, resolve, type_names, with_types
from pykernels.ops._sizes import ceil_div, next_power_of_two
from pykernels.runtime import Array
from pykernels.runtime.tracing import launching_from

_FINISH_THREADS = 256
_STRIPS_PER_THREAD = 8
_DEFAULT = ("sum", "sum_sq")


def _reference(a: Any, b: Any, reductions: Sequence[str] = _DEFAULT) -> tuple[Any, ...]:
    c = a @ b
    formulas = {
        "sum": lambda: c.sum(-1),
        "sum_sq": lambda: (c * c).sum(-1),
        "mean": lambda: c.sum(-1) / c.shape[-1],
        "mean_sq": lambda: (c * c).sum(-1) / c.shape[-1],
        "max": lambda: c.max(-1, initial=-np.inf),
        "min": lambda: c.min(-1, initial=np.inf),
        "abs_max": lambda: abs(c).max(-1, initial=0),
    }
    return c, *(formulas[name]() for name in reductions)


def _in_torch(torch: Any, a: Any, b: Any) -> tuple[Any, ...]:
    c = a @ b
    wide = c.to(torch.promote_types(c.dtype, torch.float32))
    return c, wide.sum(-1), (wide * wide).sum(-1)


@pk.operator(
    reference=_reference,
    arguments=operands,
    cases=[{"m": 9, "n": 64, "k": 8}, {"m": 70, "n": 67, "k": 75, "batch": 2}, {"m": 3, "n": 5, "k": 1100}],
    benchmarks=[
        {"m": 8192, "n": 8192, "k": 64, "dtype": "float64"},
        {"m": 32, "n": 32, "k": 32, "batch": 4096, "dtype": "float64"},
        {"m": 1024, "n": 1024, "k": 64, "batch": 64, "dtype": "float16"},
        {"m": 16384, "n": 4096, "k": 256, "dtype": "float16"},
    ],
    peers={"torch": _in_torch},
    flops=product_flops,
)
def gemm_reduce(a: Array, b: Array, reductions: Sequence[str | Reduction] = _DEFAULT) -> tuple[Array, ...]:
    """`(c, *reduced)`: `c = a @ b` as in `gemm`, and each reduction over its last axis, without reading `c` again.

    A reduction is `"sum"`, `"sum_sq"`, `"mean"`, `"mean_sq"`, `"max"`, `"min"`, `"abs_max"`, or a `pk.Reduction` of
    your own. It sees `c` before that is rounded to 16 bits, and its result is float32, or float64 for float64.

    >>> pk.gemm_reduce(np.array([[1.0], [2.0]]), np.array([[3.0, -4.0]]), ("sum", "abs_max"))[1:]
    (array([-1., -2.]), array([4., 8.]))
    """
    shape, chosen = result_shape(a, b), resolve(reductions)
    if not chosen:
        return gemm_reduce(a, b, ["sum"])[:1]
    real = pk.accumulator(a.dtype)
    c = pk.empty(shape, a.dtype, "c")
    results = [pk.empty(shape[:-1], real, each.name) for each in chosen]
    if not results[0].size:
        return c, *results
    types = [pk.instance(name, real) for name in type_names(chosen)]
    source = with_types(gemm_reduce.source, chosen)
    rows, strips, totals = results[0].size, 0, results
    matrices = Matrices.of(a, b, c) if c.size else None
    with launching_from(lambda: source):
        if matrices:
            tiling = matrices.tiling()
            if (strips := ceil_div(shape[-1], tiling.cols)) > 1:
                totals = [pk.empty((strips, rows), real, f"strips of {each.name}") for each in chosen]
            matrices.launch("gemm_reduce", tiling, [a.dtype, *types], _strips(totals, rows, strips))
        if strips != 1:
            lanes = min(next_power_of_two(strips // _STRIPS_PER_THREAD), _most_lanes(rows))
            block = lanes, _FINISH_THREADS // lanes
            arguments = _strips(totals, rows, strips), _strips(results, rows, 1), shape[-1]
            kernel = pk.instance("finish_rows", real, *types)
            pk.launch(kernel, ceil_div(rows, block[1]), block, arguments, starts_early=True)
    return c, *results


def _strips(arrays: Sequence[Array], rows: int, count: int) -> Any:
    return pk.struct(*arrays, np.int64(rows), np.int64(count))


def _most_lanes(rows: int) -> int:
    """Neighbouring rows are neighbours in memory, so a row gets many threads only if the GPU would otherwise idle."""
    wanted = ceil_div(pk.target().processors * 2 * _FINISH_THREADS, rows)
    return min(max(next_power_of_two(wanted), 4), _FINISH_THREADS)
