"""Batched matrix products."""

from typing import Any

from pykernels import runtime as pk
from pykernels.ops._matrices import Matrices, can_write, operands, product_flops, result_shape
from pykernels.ops.copy import copy
from pykernels.runtime import Array, Mode


@pk.operator(
    reference=lambda a, b: a @ b,
    arguments=operands,
    cases=[{"m": 9, "n": 64, "k": 8}, {"m": 70, "n": 67, "k": 75, "batch": 2}, {"m": 3, "n": 5, "k": 1100}],
    benchmarks=[{"m": 4096, "n": 4096, "k": 4096, "dtype": dtype} for dtype in ("float16", "float64")],
    peers={"torch": lambda _torch, a, b: a @ b},
    flops=product_flops,
)
def gemm(a: Array, b: Array, *, out: Array | None = None, mode: Mode = "write") -> Array:
    """`a @ b`, for `a` of shape `(..., m, k)` and `b` of shape `(..., k, n)`. The leading axes broadcast.

    Either operand can be a transposed view. Sums are in float32 or wider, and float32 is never cut to TF32.
    `mode="add"` accumulates into `out`, and `mode="skip"` leaves it untouched. It works under PyTorch's autograd.

    >>> pk.gemm(np.array([[1.0, 2.0]]), np.array([[3.0, 4.0], [5.0, 6.0]]).T)
    array([[11., 17.]])
    """
    out = pk.output(out, result_shape(a, b), a.dtype, mode)
    if mode == "skip" or not out.size:
        return out
    if not can_write(out) and can_write(out.transposed()):
        gemm(b.transposed(), a.transposed(), out=out.transposed(), mode=mode)
        return out
    if not can_write(out):
        return copy(gemm(a, b), out=out, mode=mode)
    Matrices.of(a, b, out).multiply("gemm", mode)
    return out


@gemm.derivative
def _differentiate(a: Any, b: Any, **options: Any) -> pk.Differentiated:
    def backward(gradient: Any, a: Any, b: Any) -> dict[str, Any]:
        return {"a": gemm(gradient, b.mT).sum_to_size(a.shape), "b": gemm(a.mT, gradient).sum_to_size(b.shape)}

    return pk.Differentiated(gemm(a, b, **options), (a, b), backward)
