"""The options of `decode_attention` that need valid integers or an output, and its batch and head dimensions."""

import math
from dataclasses import replace

import ml_dtypes
import numpy as np
import pytest

import pykernels as pk
from pykernels import runtime
from pykernels.compiler.targets import TARGETS
from pykernels.ops._attention_schedule import schedule, sweep
from pykernels.testing import checks, huge
from pykernels.testing.calls import Call
from pykernels.testing.compare import Expected, assert_close
from pykernels.testing.memory import Guarded, backwards, contiguous, offset
from pykernels.testing.trial import module_for

declaration = pk.decode_attention.declaration
# One head to a block, and matrix cores where there are any.
both_kernels = pytest.mark.parametrize(("dtype", "group"), [(np.float32, 1), (np.float16, 3)])


def inputs_of(dtype, group, b=4, hkv=2, t=50, d=40):
    random = np.random.default_rng(0)
    return declaration.arguments(lambda *shape: random.standard_normal(shape).astype(dtype), t, d, b, hkv, group)


def attend_and_check(backend, inputs, scores_view=contiguous):
    """Check the result and the scores against the reference, and give both."""
    (b, heads, d), t = inputs["q"].shape, inputs["k"].shape[2]
    scores = Guarded(np.full((b, heads, t), np.nan, np.float32), scores_view, module_for(backend))
    placed = {name: backend.array(value) if isinstance(value, np.ndarray) else value for name, value in inputs.items()}
    out = backend.numpy(pk.decode_attention(**placed, scores_out=scores.array))
    call = Call(pk.decode_attention, {"t": t, "d": d}, out.dtype)
    Expected(call, inputs).check(out)
    wanted = np.empty((b, heads, t))
    widened = {name: inputs[name].astype(np.float64) for name in "qkv"}
    with np.errstate(invalid="ignore"):
        declaration.reference(**inputs | widened, scores_out=wanted)
    found = scores.read("scores_out", may_change=True)
    assert_close(found, wanted, "scores_out", d, iter([4.0]))
    return out, found


def test_a_worked_example(backend):
    q = np.float32([[[1, 0]], [[0, 2]]])
    k = np.float32([[[[1, 1], [2, 2], [9, 9]]], [[[3, 3], [4, 4], [9, 9]]]])
    options = {
        "cache_indirection": np.int32([[[1, 0, 0], [1, 1, 0]]]),
        "lengths": np.int32([2, 3]),
        "mask": np.array([[True, True, True], [False, True, False]]),
        "bias": np.float32([0, 0.5, 0]),
    }
    out, scores = attend_and_check(backend, {"q": q, "k": k, "v": 10 * k, "scale": 0.5} | options)
    assert scores.tolist() == [[[1.5, 1.5, -np.inf]], [[-np.inf, 4.5, -np.inf]]]
    assert out.tolist() == [[[25, 25]], [[40, 40]]]


@both_kernels
@pytest.mark.parametrize(("t", "integer"), [(50, np.int32), (700, np.int64)])
def test_what_is_left_out_may_hold_anything(backend, dtype, group, t, integer):
    inputs = inputs_of(dtype, group, b=5, hkv=1, t=t)
    lengths = np.array([t - 17, 0, np.iinfo(integer).max, np.iinfo(integer).min, t], integer)
    mask = np.random.default_rng(1).random((5, t)) < 0.7
    mask[4] = False
    left_out = ~mask | (np.arange(t) >= lengths[:, None])
    inputs["k"][:, 0][left_out] = inputs["v"][:, 0][left_out] = np.nan
    bias = np.where(left_out, np.nan, 1).astype(np.float32)[:, None]
    out, scores = attend_and_check(backend, inputs | {"lengths": lengths, "mask": mask, "bias": bias})
    assert np.isfinite(out).all()
    assert [bool(row.any()) for row in out] == [True, False, True, False, False]
    np.testing.assert_array_equal(scores[:, -1] == -np.inf, left_out)


@pytest.mark.parametrize("d", [40, 72])
def test_the_mask_keeps_step_with_the_tiles_in_flight(backend, monkeypatch, d):
    monkeypatch.setattr(runtime, "target", lambda: replace(backend.target, processors=1))
    mask = np.random.default_rng(1).random((1, 1301)) < 0.5
    attend_and_check(backend, inputs_of(np.float16, 3, b=1, hkv=1, t=1301, d=d) | {"mask": mask})


@both_kernels
def test_beams_read_one_anothers_cache_and_never_past_it(backend, dtype, group):
    table = np.random.default_rng(1).integers(0, 3, (2, 3, 50), np.int32)
    table[:, :, :4] = [-1, 3, 2**31 - 1, -(2**31)]
    _, scores = attend_and_check(backend, inputs_of(dtype, group, b=6, hkv=1) | {"cache_indirection": table})
    assert (scores[..., :4] == -np.inf).all()
    assert np.isfinite(scores[..., 4:]).all()


@both_kernels
@pytest.mark.parametrize("view", [offset, backwards])
def test_scores_into_a_view_with_a_bias_for_each_head(backend, dtype, group, view):
    bias = np.random.default_rng(1).standard_normal((2 * group, 50)).astype(dtype)
    bias[0] = -np.inf
    out, _ = attend_and_check(backend, inputs_of(dtype, group, b=2) | {"bias": bias, "scale": -0.3}, view)
    assert not out[:, 0].any()


@both_kernels
def test_non_finite_values_reach_only_their_own_results(backend, dtype, group):
    inputs = inputs_of(dtype, group, b=2, t=20)
    inputs["v"][0, 0, np.arange(20), np.arange(20)] = np.inf
    inputs["k"][1, 0, 7, 0] = inputs["q"][1, -1, 0] = np.nan
    out, _ = attend_and_check(backend, inputs)
    assert (out[0, :group, :20] == np.inf).all()
    assert np.isnan(out[1]).all(axis=1).tolist() == [True] * group + [False] * (group - 1) + [True]


@pytest.mark.parametrize(
    ("dtype", "group", "d"),
    [(np.float16, 8, 256), (ml_dtypes.bfloat16, 2, 80), (np.float16, 1, 256), (np.float64, 2, 248)],
)
def test_large_heads_of_a_split_cache(backend, dtype, group, d):
    inputs = inputs_of(dtype, group, b=1, hkv=1, t=1100, d=d)
    assert len(pk.decode_attention.plan(backend.target, **inputs).launches) == 2
    attend_and_check(backend, inputs)


@pytest.mark.parametrize(
    ("dtype", "group", "d"), [(ml_dtypes.bfloat16, 71, 96), (np.float16, 130, 24), (np.float32, 20, 40)]
)
def test_large_groups(backend, dtype, group, d):
    if backend.target.vendor == "rocm":
        group = 9  # Each head is a block of its own there.
    random = np.random.default_rng(1)
    options = {"lengths": np.int32([37, 0]), "mask": random.random((2, 40)) < 0.8}
    bias = random.standard_normal((group, 40)).astype(dtype)
    attend_and_check(backend, inputs_of(dtype, group, b=2, hkv=1, t=40, d=d) | options | {"bias": bias})


@pytest.mark.parametrize("group", [16, 32, 64, 71, 128])
def test_a_long_cache_is_read_once_for_each_64_heads(group):
    cache, q = pk.Layout.of((64, 1, 2**15, 64), np.float16), pk.Layout.of((64, group, 64), np.float16)
    plan = pk.decode_attention.plan(TARGETS["sm_90"], q=q, k=cache, v=cache)
    splits = plan.buffers[-1].layout.shape[1] if len(plan.launches) == 2 else 1
    assert plan.launches[0].grid[0] <= 64 * splits * math.ceil(group / 64)


@pytest.mark.parametrize(("b", "t"), [(1, 2**16), (1, 2**19), (100, 900), (100, 9000), (9000, 20), (9000, 100)])
def test_only_a_large_cache_starts_by_sweeping_l2(monkeypatch, b, t):
    monkeypatch.setattr(runtime, "target", lambda: TARGETS["sm_90"])
    cache = pk.Layout.of((b, 4, t, 64), np.float16)
    block, splits = schedule(cache, 4)
    blocks, positions, least_positions = sweep(cache, block, b * 4 * splits, 1)
    swept_mb = (t / splits >= least_positions) * blocks * min(positions, t / splits) * 256 / 1e6
    assert swept_mb == pytest.approx(90 if 2 * cache.nbytes > 3e8 else 0, rel=0.05)


@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_scores_that_keep_rising_or_are_huge(backend, dtype):
    inputs = inputs_of(dtype, 3, b=1, hkv=1, t=100)
    ramp = np.arange(100, dtype=np.float32)
    bias = np.stack([ramp / 4, -ramp / 4, np.where(ramp < 60, np.finfo(np.float32).min, 0)])
    attend_and_check(backend, inputs | {"bias": bias})
    for level in (2**26 + 8, 2**27 + 16, -(2**27) - 16, np.finfo(np.float32).min):
        placed = {name: backend.array(value) for name, value in inputs.items()}
        out = pk.decode_attention(**placed, scale=0, bias=backend.array(np.float32([level])))
        np.testing.assert_allclose(backend.numpy(out)[0, 0], inputs["v"][0, 0].mean(axis=0, dtype=float), atol=3e-4)


@both_kernels
def test_sliced_transposed_and_shared_caches_are_read_in_place(backend, dtype, group):
    inputs = inputs_of(dtype, group, b=2)
    inputs["k"] = np.ascontiguousarray(inputs["k"].swapaxes(1, 2)).swapaxes(1, 2)[:, :, :30]
    inputs["v"] = np.broadcast_to(inputs["v"][:1, :, :19:-1], inputs["k"].shape)
    assert pk.decode_attention.plan(backend.target, **inputs).workspace_bytes == 0
    attend_and_check(backend, inputs)


def test_one_long_row_fills_the_gpu(backend):
    cache = pk.Layout.of((1, 1, 2**18, 128), np.float16)
    plan = pk.decode_attention.plan(backend.target, q=pk.Layout.of((1, 1, 128), np.float16), k=cache, v=cache)
    assert plan.launches[0].grid[0] >= backend.target.processors


# The declaration leaves B and Hkv out of its dimensions, since 65,536 blocks take the emulator half a minute.
def calls_by_rows(dtype, group):
    def arguments(array, b, hkv):
        return declaration.arguments(array, 20, 32, b, hkv, group)

    operator = pk.Operator(pk.decode_attention.function, replace(declaration, arguments=arguments))
    return [Call(operator, {"b": 3, "hkv": 2}, np.dtype(dtype))]


@pytest.mark.backends("emulator-32", "emulator-64")
@both_kernels
@pytest.mark.parametrize("check", [checks.empty, huge.launch_limits, huge.end_blocks])
def test_any_number_of_rows_and_heads_emulated(backend, dtype, group, check):
    check(backend, calls_by_rows(dtype, group))


@pytest.mark.backends("cuda", "rocm")
@pytest.mark.parametrize("group", [1, 2])
@pytest.mark.parametrize(
    "check",
    [
        checks.empty,
        checks.odd_sizes,
        *(pytest.param(check, marks=pytest.mark.large) for check in (checks.long_dimensions, huge.huge_arrays)),
    ],
)
def test_any_number_of_rows_and_heads(backend, group, check):
    check(backend, calls_by_rows(np.float16, group))


@pytest.mark.backends("cuda")
def test_a_captured_graph_follows_the_lengths(backend):
    cupy = module_for(backend)
    inputs = {name: backend.array(value) for name, value in inputs_of(np.float16, 4, b=1, t=3000).items()}
    lengths, stream = cupy.ones(1, np.int32), cupy.cuda.Stream()
    with stream:
        pk.decode_attention(**inputs, lengths=lengths)
        stream.begin_capture()
        out = pk.decode_attention(**inputs, lengths=lengths)
        graph = stream.end_capture()
        lengths[0] = 2000
        graph.launch(stream)
        np.testing.assert_array_equal(out.get(), pk.decode_attention(**inputs, lengths=lengths).get())


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"q": np.ones((4, 1, 2, 40), np.float32)}, ValueError, r"pass \[B, H, D\]"),
        ({"q": np.ones((4, 3, 40), np.float32)}, ValueError, "a number that divides"),
        ({"q": np.ones((4, 2, 32), np.float32)}, ValueError, r"pass \[4, Hkv, T, 32\]"),
        ({"v": np.ones((4, 2, 49, 40), np.float32)}, ValueError, "v has shape"),
        ({"v": np.ones((4, 2, 50, 40))}, TypeError, "v is float64"),
        ({"lengths": np.ones(4)}, TypeError, "pass int32 or int64"),
        ({"lengths": np.ones(3, np.int32)}, ValueError, r"pass \(4,\)"),
        ({"lengths": [1, 2, 3, 4]}, TypeError, "lengths is list"),
        ({"mask": np.ones((4, 50), np.float32)}, TypeError, "pass bool"),
        ({"bias": np.ones((4, 50), np.float32)}, ValueError, r"broadcasts to \(4, 2, 50\)"),
        ({"bias": np.ones(50)}, TypeError, "pass float32"),
        ({"cache_indirection": np.zeros((1, 3, 50), np.int32)}, ValueError, "beams"),
        ({"cache_indirection": np.zeros((2, 2, 50), np.int64)}, TypeError, "pass int32"),
        ({"scale": "0.5"}, TypeError, "pass a number"),
        ({"scores_out": np.ones((4, 2, 50))}, TypeError, "float32"),
        ({"scores_out": np.ones((4, 2, 51), np.float32)}, ValueError, "scores_out has shape"),
        (dict.fromkeys(["bias", "scores_out"], np.ones((4, 2, 50), np.float32)), ValueError, "overlaps bias"),
    ],
)
def test_bad_arguments_are_refused(changes, error, message):
    with pytest.raises(error, match=message):
        pk.decode_attention(**inputs_of(np.float32, 1) | changes)
