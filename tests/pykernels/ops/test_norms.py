"""What the norms promise beyond matching their reference."""

import dataclasses

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pykernels as pk
from pykernels.compiler.targets import DEFAULT_TARGETS, TARGETS
from pykernels.testing.calls import Call
from pykernels.testing.trial import run_trial

H100 = dataclasses.replace(TARGETS["sm_90"], cluster_counts=(132, 66, 39, 30, 22, 17, 15, 15, 9, 7, 7, 7, 7, 7, 7, 7))


@pytest.mark.parametrize("cols", [1000, 33001])
def test_a_mean_far_larger_than_the_spread(backend, cols):
    x = (1e6 + np.random.default_rng(0).standard_normal((3, cols))).astype(np.float32)
    ones = backend.array(np.ones(cols, np.float32))
    y = backend.numpy(pk.layer_norm(backend.array(x), ones, ones))
    centered = x - x.mean(1, np.float64, keepdims=True)
    np.testing.assert_allclose(y, centered / np.sqrt(centered.var(1, keepdims=True) + 1e-5) + 1, atol=1e-5, rtol=0)


@pytest.mark.backends("cuda")
@pytest.mark.parametrize(("rows", "cols"), [(200, 12000), (16, 180_000)])
def test_a_cluster_agrees_on_which_rows_have_a_large_mean(backend, rows, cols):
    random = np.random.default_rng(0)
    x = (random.choice([0, 1e6], (rows, 1)) + random.standard_normal((rows, cols))).astype(np.float32)
    ones = backend.array(np.ones(cols, np.float32))
    y = backend.numpy(pk.layer_norm(backend.array(x), ones, ones))
    centered = x - x.mean(1, np.float64, keepdims=True)
    np.testing.assert_allclose(y, centered / np.sqrt(centered.var(1, keepdims=True) + 1e-5) + 1, atol=1e-5, rtol=0)


@pytest.mark.backends("cuda")
@pytest.mark.parametrize(
    ("operator", "rows", "cols", "dtype"),
    [
        (pk.layer_norm_forward, 333, 20499, "float16"),
        (pk.rms_norm_forward, 333, 5200, "float64"),
        (pk.layer_norm_forward, 9, 400_001, "float32"),
        (pk.layer_norm_backward, 1201, 2048, "bfloat16"),
        (pk.layer_norm_backward, 81, 20001, "float32"),
        (pk.rms_norm_backward, 333, 5200, "float64"),
    ],
)
def test_clusters_take_many_turns(backend, operator, rows, cols, dtype):
    """Only a GPU has clusters, and the declared cases are too small for each to exchange many sums."""
    call = Call(operator, {"rows": rows, "cols": cols}, np.dtype(dtype))
    assert call.plan(backend.target).launches[0].cluster > 1 or backend.target.max_cluster < 16
    assert run_trial(backend, call, twice=True)


@pytest.mark.parametrize("dtype", [np.float16, np.float32], ids=lambda dtype: dtype.__name__)
@pytest.mark.parametrize("cols", [8192, 11808, 28603, 32768, 50257, 131072])
def test_a_long_row_is_read_once_by_clusters_that_all_run_at_once(cols, dtype):
    x, weight, rstd = pk.Layout.of((2048, cols), dtype), pk.Layout.of((cols,), dtype), pk.Layout.of((2048,), "f4")
    (forward,) = pk.rms_norm.plan(H100, x=x, weight=weight).launches
    backward, _sum = pk.layer_norm_backward.plan(H100, dy=x, x=x, weight=weight, mean=rstd, rstd=rstd).launches
    assert forward.name.startswith("norm_in_registers")
    assert backward.grid[0] <= backward.cluster * H100.resident_clusters(backward.cluster)


@settings(max_examples=200, derandomize=True, deadline=None)
@given(
    st.sampled_from([H100, dataclasses.replace(H100, processors=16, max_cluster=4, cluster_counts=(16, 8, 4, 2))]),
    st.sampled_from([np.float16, np.float32, np.float64]),
    st.floats(0, 22).map(lambda power: int(2**power)),
    st.integers(25_000_000, 200_000_000),
)
def test_any_plan_fits_the_clusters_and_the_workspace(target, dtype, cols, size_bytes):
    rows = -(-size_bytes // (cols * np.dtype(dtype).itemsize))
    for operator, inputs in [(pk.layer_norm_forward, 1), (pk.layer_norm_backward, 2)]:
        plan = Call(operator, {"rows": rows, "cols": cols}, np.dtype(dtype)).plan(target)
        assert plan.workspace_bytes < inputs * rows * cols * np.dtype(dtype).itemsize / 20
        for launch in plan.launches:
            assert target.launch_problem(launch.grid, launch.block, launch.shared_bytes, launch.cluster) is None


def test_the_one_of_zero_centered_is_added_in_float32(backend):
    # In bfloat16, 1 + 2**-8 would round to 1.
    x, weight, bias = (np.array(row * 4, ml_dtypes.bfloat16) for row in ([-1, 1], [2**-8] * 2, [1, -1]))
    y = pk.layer_norm(*map(backend.array, (x, weight, bias)), eps=0, zero_centered=True)
    assert backend.numpy(y).tolist() == [-(2**-8), 2**-8] * 4


def test_abs_max_is_of_the_rounded_result_and_axes_lead(backend):
    random = np.random.default_rng(0)
    x, weight = (backend.array(random.standard_normal(shape).astype(np.float16)) for shape in [(3, 50, 264), 264])
    y, mean, rstd, largest = map(backend.numpy, pk.layer_norm_forward(x, weight, weight))
    assert (mean.shape, rstd.shape, largest.shape) == ((3, 50), (3, 50), ())
    assert (mean.dtype, rstd.dtype, largest.dtype) == (np.float32, np.float32, np.float16)
    assert largest == np.abs(y).max()


@pytest.mark.parametrize("cols", [5, 40_000])
def test_no_rows_give_zero_gradients(backend, cols):
    x, weight, rstd = (backend.array(np.ones(shape, np.float32)) for shape in [(0, cols), cols, 0])
    dx, dweight, dbias = map(backend.numpy, pk.layer_norm_backward(x, x, weight, rstd, rstd))
    assert dx.shape == (0, cols)
    np.testing.assert_array_equal([dweight, dbias], np.zeros((2, cols)))


@pytest.mark.parametrize("target", DEFAULT_TARGETS, ids=lambda target: target.name)
@pytest.mark.parametrize("dtype", [np.float16, np.float32], ids=lambda dtype: dtype.__name__)
def test_workspace_stays_under_a_twentieth_of_the_input(target, dtype):
    for cols in [3, 128, 1023, 2048, 4096, 8192, 12288, 32768, 131072, 2**20, 2**24]:
        rows = -(-25_000_000 // (cols * np.dtype(dtype).itemsize))
        x, weight, rstd = pk.Layout.of((rows, cols), dtype), pk.Layout.of((cols,), dtype), pk.Layout.of((rows,), "f4")
        forward = pk.layer_norm_forward.plan(target, x=x, weight=weight, bias=weight)
        backward = pk.layer_norm_backward.plan(target, dy=x, x=x, weight=weight, mean=rstd, rstd=rstd)
        assert forward.workspace_bytes < x.nbytes / 20, cols
        assert backward.workspace_bytes < 2 * x.nbytes / 20, cols


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x, w: pk.layer_norm(x, w[:2], w), ValueError, r"weight has shape \(2,\); x has 4 columns"),
        (lambda x, w: pk.layer_norm(x, w, w.astype("f8")), TypeError, "bias is float64; x is float32"),
        (lambda x, w: pk.layer_norm(x, w, None), TypeError, "bias is NoneType"),
        (lambda x, w: pk.rms_norm(x[0, 0, ...], w), ValueError, "no axes"),
        (lambda x, w: pk.rms_norm(x, w, eps=-1), ValueError, "eps is -1"),
        (lambda x, w: pk.rms_norm(x, w, eps="small"), TypeError, "eps is 'small'"),
        (lambda x, w: pk.rms_norm_backward(x[:1], x, w, w[:3]), ValueError, r"dy has shape \(1, 4\)"),
        (lambda x, w: pk.rms_norm_backward(x, x, w, w), ValueError, r"rstd has shape \(4,\).*pass \(3,\)"),
        (lambda x, w: pk.rms_norm_backward(x, x, w, np.ones(3)), TypeError, "rstd is float64; pass float32"),
    ],
)
def test_bad_calls(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones((3, 4), np.float32), np.ones(4, np.float32))
