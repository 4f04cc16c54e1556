"""PyTorch tensors: no copy, PyTorch's stream and allocator, and autograd."""

import functools

import pytest

import pykernels as pk

pytestmark = pytest.mark.backends("cuda", "rocm")


@pytest.fixture
def torch(backend):
    module = pytest.importorskip("torch")
    module.manual_seed(0)
    with module.device("cuda"):
        yield module


@pytest.mark.parametrize("dtype", ["bool", "float8_e4m3fn", "bfloat16", "complex32", "int64", "complex128"])
def test_any_type_can_be_moved(torch, dtype):
    dtype = getattr(torch, dtype)
    x = torch.randint(2, (70, 50 * dtype.itemsize), dtype=torch.uint8).view(dtype)
    y = pk.transpose(x)
    assert (y.dtype, y.device) == (dtype, x.device)
    expected = x.view(torch.uint8).view(70, 50, -1).transpose(0, 1).reshape(50, -1)
    assert torch.equal(y.view(torch.uint8), expected)


def test_only_the_result_is_allocated_and_by_pytorch(torch):
    x = torch.randn(256, 512)
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    y = pk.transpose(x)
    assert torch.cuda.max_memory_allocated() - before == y.nbytes


def test_the_current_stream_orders_the_launch(torch):
    x = torch.zeros(64, 64)
    pk.transpose(x)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(50_000_000)
        y = pk.transpose(x.fill_(1))
        assert not torch.cuda.current_stream().query()
    torch.cuda.synchronize()
    assert y.min() == 1


def test_a_training_step_replays_in_a_graph(torch):
    x, weight, bias = (torch.randn(shape) for shape in [(300, 1000), (1000,), (1000,)])

    def step():
        y, mean, rstd, largest = pk.layer_norm_forward(x, weight, bias)
        return largest, *pk.layer_norm_backward(y, x, weight, mean, rstd)

    step()
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        captured = step()
    x.normal_()
    graph.replay()
    assert all(map(torch.equal, captured, step()))


@pytest.mark.parametrize("zero_centered", [False, True])
def test_the_norms_gradients_are_their_numerical_ones(torch, zero_centered):
    x, weight, bias = (torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in [(2, 3, 5), 5, 5])
    check = functools.partial(torch.autograd.gradcheck, fast_mode=True)
    options = {"zero_centered": zero_centered, "eps": 0.1}
    assert check(lambda *a: pk.layer_norm(*a, **options), (x, weight, bias))
    assert check(lambda *a: pk.layer_norm_forward(*a, **options).y, (x, weight, bias))
    assert check(lambda *a: pk.rms_norm(*a, **options), (x, weight))
    assert check(lambda a: pk.rms_norm_forward(pk.transpose(pk.transpose(a)), weight).y, (x,))


def test_layer_norm_trains_as_pytorchs_does(torch):
    inputs = [torch.randn(shape, dtype=torch.bfloat16, requires_grad=True) for shape in [(4, 50, 768), 768, 768]]
    exact = [tensor.detach().double().requires_grad_() for tensor in inputs]
    pk.layer_norm(*inputs).sum().backward()
    torch.nn.functional.layer_norm(exact[0], (768,), *exact[1:]).sum().backward()
    for ours, theirs in zip(inputs, exact, strict=True):
        torch.testing.assert_close(ours.grad.double(), theirs.grad, rtol=2**-8, atol=1e-4)


def test_a_missing_derivative_is_never_a_zero_gradient(torch):
    x = torch.randn(4, 4, requires_grad=True)
    with pytest.raises(NotImplementedError, match="abs_max has no derivative"):
        (pk.abs_max(x) + x.sum()).backward()
    with pytest.raises(TypeError, match="cannot be differentiated"):
        pk.transpose(x, out=torch.empty(4, 4))


def test_overwriting_a_saved_tensor_is_noticed(torch):
    x, saved = torch.randn(4, 4, requires_grad=True), torch.randn(4, 4)
    product = x * saved
    pk.transpose(torch.ones(4, 4), out=saved)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        product.sum().backward()


def test_tensors_that_kernels_cannot_read(torch):
    with pytest.raises(TypeError, match="move it to a GPU"):
        pk.transpose(torch.ones(2, 2, device="cpu"))
    with pytest.raises(TypeError, match="resolve_conj"):
        pk.transpose(torch.ones(2, 2, dtype=torch.complex64).conj())


def test_many_scales_come_back_as_tensors(torch):
    matrices = [torch.randint(256, shape, dtype=torch.uint8) for shape in [(130, 5), (0, 4), (7, 40)]]
    assert all(map(torch.equal, pk.swizzle_scales_many(matrices), map(pk.swizzle_scales, matrices)))


def test_a_compiled_function_can_call_an_operator(torch):
    x, weight = torch.randn(8, 64), torch.randn(64)
    compiled = torch.compile(lambda x: pk.rms_norm(x + 1, weight) * 2, backend="eager")
    assert torch.equal(compiled(x), pk.rms_norm(x + 1, weight) * 2)


def test_gemm_has_pytorchs_gradients(torch):
    a, b = (torch.randint(-2, 3, shape).double().requires_grad_() for shape in [(3, 5, 4), (4, 6)])
    ours, theirs = (torch.autograd.grad((multiply(a, b) ** 2).sum(), (a, b)) for multiply in (pk.gemm, torch.matmul))
    assert all(map(torch.equal, ours, theirs))
