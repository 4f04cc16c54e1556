"""Verify and time `decode_attention` and `dtw` beside their peers. It needs a GPU, CuPy and PyTorch.

    python benchmarks/speech_sweep.py [--seed N]

Some shapes are fixed. The others are drawn from the seed, so that a new seed gives shapes nobody tuned on. The peers of
`dtw` are the Triton and Numba versions in openai-whisper, which must be importable.
"""

import argparse
import functools
import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from whisper import timing

import pykernels as pk
from kernelgate.bench.timer import Timer
from pykernels.runtime import gpu
from pykernels.testing.data import Random


class Shape(NamedTuple):
    b: int
    hkv: int
    group: int
    t: int
    d: int
    dtype: torch.dtype = torch.float16

    def __str__(self) -> str:
        heads = f"H{self.hkv * self.group}" + (f"/{self.hkv}" if self.group > 1 else "")
        return f"B{self.b} {heads} T{self.t} D{self.d} {str(self.dtype).removeprefix('torch.')}"


# torch.compile takes seconds for each shape, so it runs on these alone.
COMPILED = [Shape(40, 20, 1, 1500, 64), Shape(5, 20, 1, 1500, 64), Shape(1, 8, 1, 32768, 128)]
FIXED = [
    Shape(1, 6, 1, 1500, 64),
    Shape(16, 12, 1, 1500, 64),
    Shape(40, 20, 1, 1500, 64, torch.float32),
    Shape(1, 1, 1, 262144, 128),
    Shape(1, 8, 4, 4096, 128, torch.bfloat16),
    Shape(16, 8, 4, 4096, 128, torch.bfloat16),
    Shape(1, 8, 8, 131072, 128, torch.bfloat16),
    Shape(32, 1, 32, 8192, 128, torch.bfloat16),
    Shape(16, 1, 71, 8000, 64, torch.bfloat16),
    Shape(16, 1, 128, 8192, 128, torch.bfloat16),
    Shape(16, 8, 4, 2048, 128, torch.float32),
    Shape(8, 8, 1, 4000, 128, torch.float64),
]
GROUPS = [2, 3, 4, 4, 5, 6, 7, 8, 8, 16]
TRAFFIC = pk.Kernel(Path(__file__).with_name("traffic.cu"), "move_bytes")
TRAFFIC_BLOCK_BYTES = 32768
SWEPT_BLOCKS = 90_000_000 // TRAFFIC_BLOCK_BYTES


def drawn_shapes(draw: random.Random, count: int) -> Iterator[Shape]:
    """Caches of 10 MB to 1 GB, half of them with grouped heads."""
    for index in range(count):
        hkv, group = (draw.choice([2, 4, 8]), draw.choice(GROUPS)) if index % 2 else (draw.randint(4, 40), 1)
        d, t = draw.choice([32, 64, 64, 80, 96, 128, 128, 256]), int(300 * 100 ** draw.random())
        b = int(1e7 * 100 ** draw.random()) // (4 * hkv * t * d) + 1
        yield Shape(b, hkv, group, t, d, draw.choice([torch.float16, torch.bfloat16]))


def traffic_us(timer: Timer, cache: torch.Tensor, scores: torch.Tensor) -> float:
    """The time of a kernel that only reads the cache and writes the scores, under the best of three policies for L2."""
    blocks = cache.nbytes // TRAFFIC_BLOCK_BYTES
    arguments = cache, scores, scores.numel() // blocks // 8 * 8
    works = (functools.partial(TRAFFIC, blocks, 256, (*arguments, swept)) for swept in (0, SWEPT_BLOCKS, blocks))
    return min(timer.time(work).elapsed_us for work in works)


def time_attention(timer: Timer, shape: Shape) -> None:
    q = torch.randn(shape.b, shape.hkv * shape.group, shape.d, dtype=shape.dtype, device="cuda")
    k, v = cache = torch.randn(2, shape.b, shape.hkv, shape.t, shape.d, dtype=shape.dtype, device="cuda")
    scores = torch.full((*q.shape[:2], shape.t), torch.nan, device="cuda")
    eager = pk.decode_attention.declaration.peers["torch"]
    wanted, wanted_scores = eager(torch, q.float(), k.float(), v.float())
    out = pk.decode_attention(q, k, v, scores_out=scores)
    torch.testing.assert_close(out.float(), wanted, rtol=torch.finfo(shape.dtype).eps, atol=1e-5)
    torch.testing.assert_close(scores, wanted_scores, rtol=0, atol=3e-5)

    fused = torch.nn.functional.scaled_dot_product_attention
    works = {
        "with scores": lambda: pk.decode_attention(q, k, v, scores_out=scores),
        "without": lambda: pk.decode_attention(q, k, v),
        "fused": lambda: fused(q[:, :, None], k, v, enable_gqa=shape.group > 1),
        "eager": lambda: eager(torch, q, k, v),
    }
    if shape in COMPILED:
        works["compiled"] = functools.partial(torch.compile(eager, dynamic=False), torch, q, k, v)
    times = {name: timer.time(work).elapsed_us for name, work in works.items()}
    times |= {"traffic": traffic_us(timer, cache, scores), "copy": timer.copy_us(cache.nbytes)}
    print(f"{shape!s:36} {cache.nbytes / 1e6:4.0f} MB:", ", ".join(f"{name} {us:.1f}" for name, us in times.items()))


def time_dtw(timer: Timer, rows: int, cols: int) -> None:
    cost = torch.randn(rows, cols, device="cuda")
    on_host = cost.double().cpu().numpy()  # As Whisper passes it. The transfer is left out of Numba's time.
    for values in (cost, cost.round()):
        path = pk.dtw(values, ties="onnxruntime").cpu().numpy()
        if path.tolist() != timing.dtw_cpu(values.double().cpu().numpy()).tolist():
            raise SystemExit(f"dtw {rows}x{cols} does not give the path of Whisper's CPU code")
    works = {
        "ours": lambda: pk.dtw(cost),
        "onnxruntime ties": lambda: pk.dtw(cost, ties="onnxruntime"),
        "16 at once": lambda: pk.dtw_many([cost] * 16),
        "Numba": lambda: timing.dtw_cpu(on_host),
    }
    if rows < 1024:
        works["Triton"] = lambda: timing.dtw_cuda(cost)
    print(f"dtw {rows}x{cols}:", ", ".join(f"{name} {timer.time(work).wall_us:.0f}" for name, work in works.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    draw = random.Random(parser.parse_args().seed)
    timer = Timer(Random(0, gpu.cupy()))
    print(f"{gpu.device_name()}, PyTorch {torch.__version__}. Microseconds: GPU time for attention, wall time for dtw.")
    drawn = [(draw.randint(64, 448), draw.randint(500, 1500)) for _ in range(3)]
    for rows, cols in [(64, 1500), (224, 1500), (448, 1500), (64, 500), *drawn, (2000, 2000)]:
        time_dtw(timer, rows, cols)
    for shape in [*COMPILED, *FIXED, *drawn_shapes(draw, 30)]:
        time_attention(timer, shape)


if __name__ == "__main__":
    main()
