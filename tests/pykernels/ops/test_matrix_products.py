"""What `gemm`, `gemm_reduce` and `conv2d` promise beyond matching their references at small sizes."""

import dataclasses

import ml_dtypes
import numpy as np
import pytest

import pykernels as pk
from pykernels import runtime
from pykernels.compiler.targets import TARGETS
from pykernels.ops import _product
from pykernels.runtime.emulated import run_end_blocks

BFLOAT16 = ml_dtypes.bfloat16


def integers(dtype, *shape):
    """Small enough that the sums here are exact in every type."""
    return np.random.default_rng(shape).integers(-2, 3, shape).astype(dtype)


def product(a, b):
    return a.astype(np.float64) @ b.astype(np.float64)


def placed(backend, x, transposed):
    return backend.array(x.swapaxes(-1, -2).copy()).swapaxes(-1, -2) if transposed else backend.array(x)


def kernels_of(operator, backend, **arguments):
    return " ".join(launch.name for launch in operator.plan(backend.target, **arguments).launches)


@pytest.fixture
def plan_for(monkeypatch):
    """Plans for a changed GPU. On one of a single processor, a small case takes large tiles, several to a block."""
    real = runtime.target

    def change(**changes):
        monkeypatch.setattr(runtime, "target", lambda: dataclasses.replace(real(), **changes))
        for operator in (pk.gemm, pk.gemm_reduce, pk.conv2d):
            monkeypatch.setattr(operator._dispatcher, "_replays", {})

    return change


@pytest.mark.parametrize(
    ("dtype", "n", "a_transposed", "b_transposed"),
    [
        (np.float16, 248, False, False),
        (np.float16, 248, True, True),
        (BFLOAT16, 120, False, True),
        (BFLOAT16, 120, True, False),
        (np.float16, 123, False, False),
        (np.float32, 124, True, True),
        (np.float64, 124, False, False),
    ],
)
def test_large_tiles_are_exact(backend, plan_for, dtype, n, a_transposed, b_transposed):
    plan_for(processors=1)
    a, b = integers(dtype, 376, 72), integers(dtype, 72, n)
    arguments = {"a": placed(backend, a, a_transposed), "b": placed(backend, b, b_transposed)}
    assert ", 128, " in kernels_of(pk.gemm, backend, **arguments)
    np.testing.assert_array_equal(backend.numpy(pk.gemm(**arguments)).astype(np.float64), product(a, b))


@pytest.fixture
def each_way(monkeypatch, plan_for):
    """Gives what `call()` does with each tile and number of shares that the planner weighs, and that `wanted` takes."""

    def results(call, wanted=lambda _: True):
        ways = []

        def choose(self, access):
            ways[:] = [tiling for tiling, _ in self.estimates(access) if wanted(tiling)]
            if not ways and runtime.target().name != "sm_90":
                pytest.skip("only sm_90 has such tiles")
            return ways[done]

        monkeypatch.setattr(_product.Product, "tiling", choose)
        done = 0
        while not done or done < len(ways):
            plan_for()
            yield call(), ways[done]
            done += 1

    return results


@pytest.mark.backends("cuda", "rocm")
@pytest.mark.parametrize(
    ("dtype", "n", "transposed"),
    [(np.float16, 296, False), (BFLOAT16, 299, True), (np.float32, 296, False), (np.float64, 299, True)],
)
@pytest.mark.parametrize(("m", "k", "batch"), [(328, 520, 2), pytest.param(4296, 72, 3, marks=pytest.mark.large)])
def test_every_tile_is_exact(backend, each_way, dtype, n, transposed, m, k, batch):
    a, b = integers(dtype, batch, m, k), integers(dtype, k, n)
    expected = product(a, b)
    a, b = placed(backend, a, transposed), placed(backend, b, transposed)
    for (c, total), tiling in each_way(lambda: pk.gemm_reduce(a, b, ["sum"])):
        assert np.array_equal(backend.numpy(c), expected.astype(dtype)), tiling
        assert np.array_equal(backend.numpy(total), expected.sum(-1)), tiling


@pytest.mark.backends("emulator-32")
@pytest.mark.parametrize("by_engine", [True, False])
def test_every_warp_group_tile_passes_the_emulator(backend, each_way, by_engine):
    # Five steps refill a stage of most tiles. The engine cannot walk rows backwards.
    a, b = integers(np.float16, 70, 264)[:: 1 if by_engine else -1], integers(np.float16, 264, 136)
    for c, tiling in each_way(
        lambda: pk.gemm(a, b), lambda tiling: tiling.cores == "kWarpGroup" and tiling.shares == 1
    ):
        assert tiling.by_engine == by_engine
        assert np.array_equal(c, product(a, b)), tiling


@pytest.mark.backends("emulator-32", "cuda")
@pytest.mark.parametrize(("dtype", "k"), [(np.float16, 520), (np.float64, 130)])
def test_the_copy_engine_loads_shares_of_a_broadcast_batch(backend, each_way, dtype, k):
    a, b = integers(dtype, 2, 1, 9, k), integers(dtype, 2, 16, k).swapaxes(1, 2)
    arrays = backend.array(a), placed(backend, b, True)
    c, _ = next(each_way(lambda: pk.gemm(*arrays), lambda tiling: tiling.by_engine and tiling.shares > 1))
    np.testing.assert_array_equal(backend.numpy(c), product(a, b))


@pytest.mark.large
@pytest.mark.backends("cuda")
def test_a_stage_is_not_refilled_while_it_is_read(backend):
    """A misaligned result takes slow stores, behind which a neighbouring block's reads of shared memory queue up."""
    a, b = integers(np.float64, 8192, 112), integers(np.float64, 112, 1080)
    expected, out = backend.array(product(a, b)), backend.array(np.empty((8192, 1083)))[:, 3:]
    a, b = backend.array(a), backend.array(b)
    assert sum(bool((pk.gemm(a, b, out=out) != expected).any()) for _ in range(200)) == 0


@pytest.mark.backends("cuda")
def test_the_copy_engine_follows_the_arrays_of_each_call(backend):
    pairs = [(integers(np.float16, 1024, 256) + shift, integers(np.float16, 256, 1024) - shift) for shift in (0, 1)]
    arrays = [(backend.array(a), backend.array(b)) for a, b in pairs]
    assert "kEngine" in kernels_of(pk.gemm, backend, a=arrays[0][0], b=arrays[0][1]) or backend.target.name != "sm_90"
    results = [pk.gemm(a, b) for a, b in arrays]
    for result, (a, b) in zip(results, pairs, strict=True):
        np.testing.assert_array_equal(backend.numpy(result), product(a, b))


@pytest.mark.parametrize(
    ("strides", "by_engine"),
    [
        ((2**22, 2**11, 2), True),
        ((0, 2**11, 2), True),
        ((2**11, 2**14, 2), False),  # The batch lies between the rows.
        ((2**22, 16, 2), False),  # The rows overlap.
        ((2**22, -(2**11), 2), False),
        ((2**40, 2**11, 2), False),
    ],
)
def test_the_copy_engine_takes_only_the_layouts_that_it_can_map(strides, by_engine):
    a, b = pk.Layout((8, 1024, 1024), np.dtype(np.float16), strides), pk.Layout.of((1024, 1024), np.float16)
    (launch,) = pk.gemm.plan(TARGETS["sm_90"], a=a, b=b).launches
    assert ("kEngine" in launch.name) == by_engine


@pytest.mark.parametrize(("dtype", "n", "k"), [(np.float16, 250, 100), (np.float64, 128, 28)])
def test_a_block_that_keeps_b_reduces_exactly(backend, plan_for, dtype, n, k):
    plan_for(processors=1)
    a, b = integers(dtype, 630, k), integers(dtype, k, n)
    c, total, squares = map(backend.numpy, pk.gemm_reduce(backend.array(a), backend.array(b)))
    expected = product(a, b)
    np.testing.assert_array_equal(c, expected)
    np.testing.assert_array_equal([total, squares], [expected.sum(-1), (expected**2).sum(-1)])


@pytest.mark.parametrize(("dtype", "channels"), [(np.float16, 12), (np.float64, 12), (BFLOAT16, 3)])
def test_a_convolution_in_large_tiles_is_exact(backend, plan_for, dtype, channels):
    plan_for(processors=1)
    x, w = integers(dtype, 3, 9, 14, channels), integers(dtype, 120, 3, 2, channels)
    options = {"padding": (1, 1), "dilation": (1, 2)}
    assert ", 128, " in kernels_of(pk.conv2d, backend, x=x, w=w, **options)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (1, 1), (1, 1), (0, 0)]), (3, 3), (1, 2))
    expected = np.einsum("npqcrs,krsc->npqk", windows[..., ::2].astype(np.float64), w.astype(np.float64))
    np.testing.assert_array_equal(backend.numpy(pk.conv2d(backend.array(x), backend.array(w), **options)), expected)


@pytest.mark.backends("emulator-32", "cuda")
@pytest.mark.parametrize(
    ("dtype", "x_shape", "w_shape", "options"),
    [
        (np.float16, (3, 9, 14, 64), (136, 3, 2, 64), {"stride": (1, 2), "padding": (2, 1), "dilation": (1, 3)}),
        (np.float16, (2, 11, 5, 64), (8, 1, 3, 64), {"stride": (3, 1)}),
        (BFLOAT16, (1, 4, 4, 192), (8, 3, 3, 192), {"padding": 1}),
        (np.float64, (2, 7, 6, 48), (10, 3, 1, 48), {"stride": 2, "padding": (0, 3), "dilation": 2}),
    ],
)
def test_the_copy_engine_walks_the_windows(backend, each_way, dtype, x_shape, w_shape, options):
    x, w = integers(dtype, *x_shape), integers(dtype, *w_shape)
    x[0, 2, 1, 0] = np.nan  # It must reach only the windows that hold it.
    expected = pk.conv2d.declaration.reference(x.astype(np.float64), w.astype(np.float64), **options).astype(dtype)
    x, w = backend.array(x), backend.array(w)

    def wanted(tiling):
        is_sample = tiling.cols == 64 and tiling.shares in (1, 2)
        return tiling.by_engine and (is_sample or backend.name == "cuda")

    for y, tiling in each_way(lambda: pk.conv2d(x, w, **options), wanted):
        np.testing.assert_array_equal(backend.numpy(y).astype(np.float64), expected.astype(np.float64), str(tiling))


@pytest.mark.parametrize(
    "options", [{"stride": 9}, {"padding": 129}, {"dilation": 65}, {"padding": 128, "dilation": 128}]
)
def test_windows_past_the_copy_engines_fields_go_by_threads(options):
    x, w = pk.Layout.of((8, 300, 300, 64), np.float16), pk.Layout.of((128, 3, 3, 64), np.float16)
    assert "kEngine" in pk.conv2d.plan(TARGETS["sm_90"], x=x, w=w).launches[0].name
    assert "kThreads" in pk.conv2d.plan(TARGETS["sm_90"], x=x, w=w, **options).launches[0].name


@pytest.mark.backends("emulator-32", "cuda")
def test_rows_past_the_last_whole_round_go_apart(backend, plan_for, monkeypatch):
    plan_for(processors=2)
    monkeypatch.setattr(_product, "_SECOND_PART_NS", 0)
    a, b = integers(np.float16, 264, 72), integers(np.float16, 72, 248)
    arguments = {"a": placed(backend, a, True), "b": backend.array(b)}
    assert kernels_of(pk.gemm, backend, **arguments).count("gemm<") == 2 or backend.target.name != "sm_90"
    np.testing.assert_array_equal(backend.numpy(pk.gemm(**arguments)), product(a, b))


@pytest.mark.backends("emulator-32", "cuda")
@pytest.mark.parametrize("dtype", [np.float16, np.float64])
def test_the_plain_form_of_gfx1100_is_exact(backend, plan_for, dtype):
    plan_for(vendor="rocm")
    a, b = integers(dtype, 37, 70), integers(dtype, 70, 75)
    assert "kPlain" in kernels_of(pk.gemm_reduce, backend, a=a, b=b)
    c, total, _ = map(backend.numpy, pk.gemm_reduce(backend.array(a), backend.array(b)))
    np.testing.assert_array_equal(c, product(a, b))
    np.testing.assert_array_equal(total, product(a, b).sum(-1))


def test_float32_keeps_every_bit(backend):
    a = np.random.default_rng(0).standard_normal((40, 40)).astype(np.float32)
    identity = backend.array(np.eye(40, dtype=np.float32))
    np.testing.assert_array_equal(backend.numpy(pk.gemm(backend.array(a), identity)), a)


def test_an_added_product_is_rounded_once(backend):
    # In float16, 2048 + 1 would round to 2048 before the other 1 came.
    a, b, out = (backend.array(np.array(x, np.float16)) for x in ([[2048, 1] * 4], np.eye(8, 8) * 0, [[1] * 8]))
    b[:2] = 1
    assert backend.numpy(pk.gemm(a, b, out=out, mode="add")).tolist() == [[2050] * 8]


@pytest.mark.parametrize(
    ("a_batch", "b_batch"), [((), ()), ((3,), ()), ((), (2, 3)), ((2, 1), (3,)), ((2, 1, 2), (1, 3, 1))]
)
def test_batch_axes_broadcast(backend, a_batch, b_batch):
    a, b = integers(np.float32, *a_batch, 5, 4), integers(np.float32, *b_batch, 4, 8)
    np.testing.assert_array_equal(backend.numpy(pk.gemm(backend.array(a), backend.array(b))), a @ b)
    np.testing.assert_array_equal(backend.numpy(pk.gemm_reduce(backend.array(a), backend.array(b))[1]), (a @ b).sum(-1))


def test_blocks_come_in_several_waves(backend, plan_for):
    plan_for(processors=1)
    a, b = integers(np.float32, 277, 3, 4), integers(np.float32, 277, 4, 4)
    np.testing.assert_array_equal(backend.numpy(pk.gemm(backend.array(a), backend.array(b))), a @ b)


@pytest.mark.backends("cuda", "rocm")
def test_a_batch_past_65535(backend):
    a, b = integers(np.float32, 70_000, 3, 4), integers(np.float32, 70_000, 4, 4)
    np.testing.assert_array_equal(backend.numpy(pk.gemm(backend.array(a), backend.array(b))), a @ b)


@pytest.mark.parametrize("n", [5, 300])
def test_every_reduction_and_a_users_own(backend, n):
    a, b = integers(np.float32, 7, 8), integers(np.float32, 8, n)
    c = product(a, b)
    expected = {
        "sum": c.sum(-1),
        "sum_sq": (c**2).sum(-1),
        "mean": c.mean(-1),
        "mean_sq": (c**2).mean(-1),
        "max": c.max(-1),
        "min": c.min(-1),
        "abs_max": abs(c).max(-1),
        # A column past the edge holds 0, which this one would count.
        pk.Reduction("share_of_zeros", element="x == 0", finish="total / n"): (c == 0).mean(-1),
        pk.Reduction("least_magnitude", "fabs(x) + 1", "fmin(a, b)", "infinity", "total - 1"): abs(c).min(-1),
    }
    _, *reduced = pk.gemm_reduce(backend.array(a), backend.array(b), list(expected))
    np.testing.assert_allclose(list(map(backend.numpy, reduced)), list(expected.values()), rtol=2e-7)

    a[3, 0] = np.nan
    _, *reduced = pk.gemm_reduce(backend.array(a), backend.array(b), list(expected))
    assert [np.isnan(backend.numpy(each)).nonzero()[0].tolist() for each in reduced[:7]] == [[3]] * 7


def test_no_reduction_gives_the_product_alone():
    a, b = integers(np.float32, 5, 4), integers(np.float32, 4, 8)
    (c,) = pk.gemm_reduce(a, b, ())
    np.testing.assert_array_equal(c, a @ b)


def test_a_reduction_that_does_not_compile_names_its_fault():
    with pytest.raises(pk.CompileError, match="no_such_name"):
        pk.gemm_reduce(np.ones((2, 2)), np.ones((2, 2)), [pk.Reduction("broken", element="no_such_name")])


def test_aligned_operands_are_never_copied():
    a, b = np.empty((4, 2, 512, 256), np.float16), np.empty((2, 512, 256), np.float16)
    x, w = pk.Layout.of((32, 56, 56, 128), np.float16), pk.Layout.of((128, 3, 3, 128), np.float16)
    photos, stem = pk.Layout.of((32, 224, 224, 3), np.float16), pk.Layout.of((64, 7, 7, 3), np.float16)
    for target in TARGETS.values():
        assert not pk.gemm.plan(target, a=a, b=b.swapaxes(1, 2)).workspace_bytes
        assert not pk.gemm.plan(target, a=a.swapaxes(2, 3), b=b).workspace_bytes
        assert not pk.conv2d.plan(target, x=x, w=w, padding=1).workspace_bytes
        assert not pk.conv2d.plan(target, x=photos, w=stem, stride=2).workspace_bytes


def test_every_target_accepts_the_launches():
    for target in TARGETS.values():
        for dtype in pk.FLOATS:
            for size in (64, 1024, 8192):
                x = pk.Layout.of((size, size), dtype)
                for launch in pk.gemm.plan(target, a=x, b=x).launches:
                    assert not target.launch_problem(launch.grid, launch.block, launch.shared_bytes, launch.cluster)


def test_offsets_past_32_bits_do_not_wrap():
    def spread(*shape):
        return pk.Layout(shape, np.dtype(np.float16), (*[2**28] * (len(shape) - 1), 2))

    target = TARGETS["sm_90"]
    run_end_blocks(pk.gemm.plan(target, a=spread(40, 40), b=spread(40, 40), out=spread(40, 40)))
    run_end_blocks(pk.conv2d.plan(target, x=spread(20, 3, 20, 8), w=spread(20, 3, 20, 8)))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: pk.gemm(x, x), ValueError, "b has 2 rows; a has 3 columns"),
        (lambda x: pk.gemm(x[0, 0, 0], x), ValueError, "at least two axes"),
        (lambda x: pk.gemm(x, x.T), ValueError, "b has 4 rows"),
        (lambda x: pk.gemm(x, x[:, :3].swapaxes(2, 3)), ValueError, "do not broadcast"),
        (lambda x: pk.gemm(x, x.astype(np.float32)), TypeError, "b is float32"),
        (lambda x: pk.gemm(x[..., :2], x[..., :2], out=x[..., :2]), ValueError, "overlaps"),
        (lambda x: pk.gemm_reduce(x[..., :2], x, ["median"]), ValueError, "no reduction 'median'"),
        (lambda x: pk.gemm_reduce(x[..., :2], x, "sum"), TypeError, "pass a tuple"),
        (lambda _: pk.Reduction("two words"), ValueError, "name is 'two words'"),
        (lambda _: pk.Reduction("one", identity=1), TypeError, "pass a string"),
        (lambda x: pk.conv2d(x[0], x), ValueError, r"pass \[N, H, W, C\]"),
        (lambda x: pk.conv2d(x, x[..., :2]), ValueError, "w has 2 channels"),
        (lambda x: pk.conv2d(x, x, dilation=2), ValueError, "span a height of 7"),
        (lambda x: pk.conv2d(x, x, stride=0), ValueError, "stride is 0"),
        (lambda x: pk.conv2d(x, x, padding="same"), TypeError, "padding is 'same'"),
    ],
)
def test_bad_arguments_are_refused(call, error, message):
    with pytest.raises(error, match=message):
        call(np.ones((1, 4, 2, 3)))
