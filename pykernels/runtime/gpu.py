"""The back end for CUDA and ROCm GPUs. This is the one module that imports CuPy."""

import array
import ctypes
import functools
import itertools
import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from pykernels.compiler.binary import compile_kernel
from pykernels.compiler.signature import Parameter
from pykernels.compiler.source import Source, SourceFile
from pykernels.compiler.targets import Target, find_target
from pykernels.emulator import KernelError
from pykernels.runtime import cuda_driver
from pykernels.runtime.arguments import MAP_ALIGNMENT, bind
from pykernels.runtime.arrays import Layout
from pykernels.runtime.plan import Launch, Plan, Runner

_EMPTY = Source((SourceFile("empty.cu", b"__global__ void empty() {}\n", Path("empty.cu")),))
_used_devices: set[int] = set()
# CuPy's pool knows nothing of graphs, and would hand out again the memory that a replay writes to.
_held_for_graphs: list[Any] = []

#: The most blocks in a cluster that needs no special permission.
PORTABLE_CLUSTER = 8
#: Set before any operator runs, to plan for no larger clusters than that.
only_portable_clusters = False


@functools.cache
def cupy() -> Any:
    """The CuPy module."""
    try:
        import cupy
    except ModuleNotFoundError as error:
        raise ImportError("running on a GPU needs CuPy: install kernelgate's cuda13, cuda12 or rocm extra") from error
    return cupy


def vendor() -> str | None:
    """`cuda` or `rocm` if CuPy is installed and finds a GPU, else None."""
    try:
        runtime = cupy().cuda.runtime
        count = runtime.getDeviceCount()
    except (ImportError, RuntimeError):
        return None
    return None if not count else "rocm" if runtime.is_hip else "cuda"


@functools.cache
def device_target(device: int) -> Target:
    """The target of GPU number `device`."""
    runtime = cupy().cuda.runtime
    facts = runtime.getDeviceProperties(device)
    name = facts["gcnArchName"].decode().split(":")[0] if runtime.is_hip else f"sm_{facts['major']}{facts['minor']}"
    return replace(find_target(name), processors=facts["multiProcessorCount"])


def device_name(device: int = 0) -> str:
    """The product name of GPU number `device`."""
    return str(cupy().cuda.runtime.getDeviceProperties(device)["name"].decode())


def used_gpus() -> list[tuple[str, Target]]:
    """The name and target of each GPU that this process has loaded a kernel on."""
    return [(device_name(device), device_target(device)) for device in sorted(_used_devices)]


def cupy_allocator(layout: Layout, device: int) -> Callable[[], Any]:
    """A function that allocates a CuPy array on `device`, whichever device is current."""
    make, reserve, shape, dtype, size_bytes = (
        cupy().ndarray,
        cupy().cuda.alloc,
        layout.shape,
        layout.dtype,
        layout.nbytes,
    )

    def allocate() -> Any:
        return make(shape, dtype, reserve(size_bytes))  # Faster than letting the array reserve its own memory.

    if cupy().cuda.runtime.getDeviceCount() == 1:
        return allocate

    def allocate_there() -> Any:
        with cupy().cuda.Device(device):
            return allocate()

    return allocate_there


@dataclass(frozen=True)
class Gpu:
    """Runs plans on GPU number `device`, on the stream that `stream(device)` gives at each call, or CuPy's."""

    device: int
    stream: Callable[[int], int] | None = None

    @property
    def target(self) -> Target:
        """What to plan for."""
        return _with_cluster_counts(self.device)

    def prepare(self, plan: Plan) -> Runner:
        """Compile and load the plan's kernels, and pack all of their arguments but the addresses."""
        # Plain tuples unpack faster.
        launchers: list[Any] = [tuple(_launcher(launch, self.device)) for launch in plan.launches]
        lock = threading.Lock()  # The driver reads `values` without the GIL.
        device, current_stream, runtime = self.device, self.stream, cupy().cuda.runtime
        get_device, set_device, cupy_stream = runtime.getDevice, runtime.setDevice, cupy().cuda.get_current_stream
        allocated = [buffer.index for buffer in plan.buffers if buffer.is_allocated]
        may_need_holding = allocated and not current_stream and not runtime.is_hip  # CuPy cannot capture on ROCm.

        def run(arrays: list[Any], addresses: list[int]) -> None:
            previous = get_device()
            set_device(device)  # Even when it is the same: this gives a new thread its context.
            try:
                stream = current_stream(device) if current_stream else cupy_stream(device).ptr
                if stream and may_need_holding and runtime.streamIsCapturing(stream):
                    _held_for_graphs.extend(arrays[index] for index in allocated)
                with lock:
                    for patches, movers, values, start, table_address, _table in launchers:
                        for word, buffer, offset in patches:
                            values[word] = addresses[buffer] + offset
                        for move, buffer in movers:
                            move(addresses[buffer])
                        start(stream, table_address, 0)
            finally:
                if previous != device:
                    set_device(previous)

        return run


class _Launcher(NamedTuple):
    """Each patch puts a buffer's address, plus an offset, in a word of `values`, which `table` points into.

    Each mover puts one in a tensor map there.
    """

    patches: list[tuple[int, int, int]]
    movers: list[tuple[Callable[[int], None], int]]
    values: "array.array[int]"
    start: Callable[[int, int, int], None]
    table_address: int
    table: Any


@dataclass(frozen=True)
class _Loaded:
    function: int
    parameters: tuple[Parameter, ...]
    static_shared_bytes: int


@functools.cache
def _load(source: Source, name: str, device: int) -> _Loaded:
    target, cuda = device_target(device), cupy().cuda
    binary = compile_kernel(source, name, target)
    with cuda.Device(device):
        cuda.runtime.setDevice(device)  # Gives a new thread its context.
        # It is never unloaded: a captured graph can outlive every reference that Python has.
        function = cuda.driver.moduleGetFunction(cuda.driver.moduleLoadData(binary.code), binary.symbol)
        static_bytes = cuda.driver.funcGetAttribute(cuda.driver.CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function)
        if target.vendor == "cuda":  # CUDA gives a kernel more than 48 KiB only on request.
            limit = cuda.driver.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            cuda.driver.funcSetAttribute(function, limit, target.max_shared_bytes - static_bytes)
        if target.max_cluster > PORTABLE_CLUSTER:
            cuda.driver.funcSetAttribute(function, cuda_driver.LARGE_CLUSTERS_ALLOWED, 1)
    return _Loaded(function, binary.parameters, static_bytes)


@functools.cache
def _with_cluster_counts(device: int) -> Target:
    """The driver answers only for a kernel, so this takes a compiler, which `device_target` does not."""
    target = device_target(device)
    if target.max_cluster == 1:
        return target
    ask = functools.partial(cuda_driver.resident_clusters, _load(_EMPTY, "empty", device).function)
    most = PORTABLE_CLUSTER if only_portable_clusters else target.max_cluster
    with cupy().cuda.Device(device):
        larger = [ask(blocks, target.max_shared_bytes) for blocks in range(2, most + 1)]
    counts = (target.processors, *itertools.takewhile(bool, larger))
    return replace(target, max_cluster=len(counts), cluster_counts=counts)


def _starter(function: int, launch: Launch) -> Callable[[int, int, int], None]:
    return functools.partial(
        cupy().cuda.driver.launchKernel, function, *launch.grid, *launch.block, launch.shared_bytes
    )


def _launcher(launch: Launch, device: int) -> _Launcher:
    """Pack the arguments once, so that a call only writes its addresses into them."""
    loaded, target = _load(launch.source, launch.name, device), device_target(device)
    shared_bytes = loaded.static_shared_bytes + launch.shared_bytes
    if problem := target.launch_problem(launch.grid, launch.block, shared_bytes, launch.cluster):
        raise KernelError("launch", launch.source.files[0].path, 1, f"cannot launch {launch.name}: {problem}")
    _used_devices.add(device)
    arguments = bind(launch, loaded.parameters)
    slots = [argument.data + bytes(-len(argument.data) % MAP_ALIGNMENT) for argument in arguments]
    values = array.array("Q", bytes(sum(map(len, slots)) + MAP_ALIGNMENT))
    base = values.buffer_info()[0]
    starts = list(itertools.accumulate(map(len, slots), initial=-base % MAP_ALIGNMENT))[:-1]
    table = (ctypes.c_void_p * len(slots))(*(base + at for at in starts))
    patches, movers = [], []
    for at, argument in zip(starts, arguments, strict=True):
        ctypes.memmove(base + at, argument.data, len(argument.data))
        maps = dict(argument.maps)
        for offset, view in argument.pointers:
            if offset in maps:
                movers.append((cuda_driver.map_mover(base + at + offset, maps[offset]), view.buffer.index))
            else:
                patches.append(((at + offset) // 8, view.buffer.index, view.offset_bytes))
    start = cuda_driver.starter(loaded.function, launch, target) or _starter(loaded.function, launch)
    return _Launcher(patches, movers, values, start, ctypes.addressof(table), table)
