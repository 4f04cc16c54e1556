"""The pytest plugin: `--backend`, the `backend` fixture and the `backends` marker.

Every pytest run loads this, so it imports the framework only when a test asks for a back end.
"""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from pykernels.compiler.targets import Target

EMULATORS = ("emulator-32", "emulator-64")
BACKENDS = (*EMULATORS, "cuda", "rocm")


@dataclass(frozen=True)
class Backend:
    """Where a test's kernels run: `emulator-32`, `emulator-64`, `cuda` or `rocm`."""

    name: str

    @property
    def is_emulated(self) -> bool:
        """Whether kernels run on the CPU."""
        return self.name in EMULATORS

    @property
    def target(self) -> "Target":
        """The GPU that operators are planned for, with its `warp_size` and limits."""
        from pykernels.runtime import emulated, gpu

        if self.is_emulated:
            return emulated.Emulator(int(self.name.removeprefix("emulator-"))).target
        return gpu.Gpu(gpu.cupy().cuda.runtime.getDevice()).target

    def array(self, array: Any) -> Any:
        """A copy of a NumPy array on this back end. A view keeps its strides, gaps and alignment."""
        import numpy as np

        from pykernels.runtime import gpu

        array = np.asarray(array)
        storage, offset = _storage_of(array)
        if self.is_emulated:
            return np.ndarray(array.shape, array.dtype, storage, offset, array.strides)
        cupy = gpu.cupy()
        return cupy.ndarray(array.shape, array.dtype, cupy.asarray(storage).data + offset, array.strides)

    def numpy(self, array: Any) -> Any:
        """The values of one of this back end's arrays, in a NumPy array of their own."""
        import numpy as np

        from pykernels.runtime import gpu

        if self.is_emulated:
            return np.array(array)
        # Fetched as bytes, since CuPy has no copy kernel for some types.
        cupy = gpu.cupy()
        low, high = _byte_bounds(array)
        storage = cupy.ndarray((high - low,), np.uint8, array.data + low).get()
        return np.ndarray(array.shape, array.dtype, storage, -low, array.strides if array.size else None).copy()


def pytest_addoption(parser: pytest.Parser) -> None:
    """Add `--backend`."""
    parser.getgroup("pykernels").addoption(
        "--backend",
        action="append",
        metavar="NAME",
        help=f"run kernel tests on {', '.join(BACKENDS)}; repeat it, or separate names with commas. "
        "By default: both emulators, and the GPU if there is one",
    )


def pytest_configure(config: pytest.Config) -> None:
    """Refuse a back end that is unknown or absent, so that a runner that has lost its GPU cannot pass."""
    config.addinivalue_line("markers", "backends(*names): generate this test only for these back ends")
    config.addinivalue_line("markers", "large: needs gigabytes of GPU memory, or is too slow under a sanitizer")
    for name in _requested(config):
        if name not in BACKENDS:
            raise pytest.UsageError(f"--backend {name} is unknown; the back ends are {', '.join(BACKENDS)}")
        if name not in EMULATORS and name != _gpu():
            raise pytest.UsageError(f"--backend {name} was asked for, but CuPy is missing or finds no {name} GPU")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Run each test that uses `backend` once for each back end, unless it chooses its own values."""
    if "backend" not in metafunc.fixturenames or not _uses_our_fixture(metafunc):
        return
    allowed = next((marker.args for marker in metafunc.definition.iter_markers("backends")), BACKENDS)
    if unknown := set(allowed) - set(BACKENDS):
        raise ValueError(f"backends{tuple(unknown)} is unknown; the back ends are {', '.join(BACKENDS)}")
    chosen = _requested(metafunc.config) or [*EMULATORS, *filter(None, [_gpu()])]
    # An empty list would make a skipped test. A placeholder makes one that is dropped below.
    metafunc.parametrize("backend", [name for name in chosen if name in allowed] or [_NOWHERE], indirect=True)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Drop the tests that exist for none of this run's back ends."""
    items[:] = [item for item in items if _parameters(item).get("backend") is not _NOWHERE]


@pytest.fixture
def backend(request: pytest.FixtureRequest) -> Iterator[Backend]:
    """The back end of this test. Move inputs to it with `backend.array`, and results back with `backend.numpy`."""
    from pykernels.runtime.emulated import emulate

    chosen = Backend(request.param)
    with emulate(chosen.target.warp_size) if chosen.is_emulated else contextlib.nullcontext():
        yield chosen


_NOWHERE = object()


def _parameters(item: pytest.Item) -> dict[str, Any]:
    return getattr(getattr(item, "callspec", None), "params", {})


def _uses_our_fixture(metafunc: pytest.Metafunc) -> bool:
    """`backend` is a common name: another project's fixture or parameter of that name is left alone."""
    for marker in metafunc.definition.iter_markers("parametrize"):
        names = marker.args[0] if marker.args else marker.kwargs["argnames"]
        if "backend" in (names.replace(",", " ").split() if isinstance(names, str) else names):
            return False
    definitions = metafunc._arg2fixturedefs.get("backend")
    return bool(definitions and definitions[-1].func.__module__ == __name__)


def _requested(config: pytest.Config) -> list[str]:
    return list(dict.fromkeys(name.strip() for value in config.getoption("backend") or () for name in value.split(",")))


@functools.cache
def _gpu() -> str | None:
    from pykernels.runtime import gpu

    return gpu.vendor()


def _byte_bounds(array: Any) -> tuple[int, int]:
    from pykernels.runtime.arrays import Layout

    return Layout(array.shape, array.dtype, array.strides).byte_bounds


def _storage_of(array: Any) -> tuple[Any, int]:
    """New bytes that hold `array` as it is laid out, and the offset of its element 0 in them."""
    import numpy as np

    from pykernels.runtime.arrays import VECTOR_BYTES

    low, high = _byte_bounds(array)
    offset = (array.ctypes.data + low) % VECTOR_BYTES - low
    storage = np.full(offset + high + VECTOR_BYTES, 0xFF, np.uint8)  # Gaps hold NaN.
    np.ndarray(array.shape, array.dtype, storage, offset, array.strides)[...] = array
    return storage, offset
