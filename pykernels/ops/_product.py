"""Plan the main loop of kernels/detail/product.cuh: choose a tile, share out the work, and launch."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pykernels import runtime as pk
from pykernels.ops._sizes import ceil_div, round_up
from pykernels.ops._tilings import LINE_BYTES, Access, Tiling, tilings
from pykernels.runtime import Array, Mode
from pykernels.runtime.arrays import VECTOR_BYTES, DType

_BAND_ROWS = 2048
_MIN_SHARE_STEPS = 4
_MAX_SHARED_TILE = 128 * 128
_MAX_TURNS = 32
_MAX_COUNT = 2**31 - 1
# How much longer the busiest block's list of jobs may grow, for every block to keep its part of `b`.
_KEEPING_GAIN = 1.07
# An H100's times: for a load, for a second product to start, for the launch that adds up shares, and for a block to
# read a byte of them.
_LATENCY_NS = 950
_SECOND_PART_NS = 6000
_ADDING_NS = 3000
_SHARE_BYTE_NS = 0.02


@dataclass(frozen=True)
class Product:
    """`outer * inner` products of `m` x `k` by `k` x `n`."""

    dtype: DType
    m: int
    n: int
    k: int
    outer: int = 1
    inner: int = 1

    @property
    def steps(self) -> int:
        return ceil_div(self.k * self.dtype.itemsize, LINE_BYTES)

    def tiling(self, access: Access) -> Tiling:
        """The tile, and the number of shares, that should finish first."""
        return self._best(access)[0]

    def upper_rows(self, access: Access) -> int:
        """The rows that fill whole rounds of the largest tile, if the rest are better done apart; else 0."""
        target = pk.target()
        largest = max(tilings(target, self.dtype, access), key=lambda tiling: tiling.rows * tiling.cols)
        if self.outer * self.inner > 1 or largest.blocks > 1:  # Smaller blocks even out their last round.
            return 0
        in_whole_rounds = (self._tiles(largest) - 1) // target.processors * target.processors
        rows = in_whole_rounds // ceil_div(self.n, largest.cols) // largest.cluster * largest.cluster * largest.rows
        if not 0 < rows < self.m:
            return 0
        apart_ns = sum(replace(self, m=m)._best(access)[1] for m in (rows, self.m - rows)) + _SECOND_PART_NS
        return rows if apart_ns < self._best(access)[1] else 0

    def estimates(self, access: Access) -> Iterator[tuple[Tiling, float]]:
        """Each way to do the work, with its time in nanoseconds."""
        target = pk.target()
        for tiling, step_ns in tilings(target, self.dtype, access).items():
            tiles, resident = self._tiles(tiling), tiling.resident_blocks(target)
            share_ns = tiling.rows * tiling.cols * pk.accumulator(self.dtype).itemsize * _SHARE_BYTE_NS
            for shares in self._shares(tiling, tiles, resident):
                busy_ns = ceil_div(tiles * shares, target.processors) * step_ns
                waiting_ns = ceil_div(tiles * shares, resident) * _LATENCY_NS / (tiling.stages - 1)
                adding_ns = _ADDING_NS + (shares + 1) * share_ns if shares > 1 else 0
                steps = ceil_div(self.steps, shares) + 1  # One more stands for the epilogue.
                way = replace(tiling, shares=shares) if shares > 1 else tiling
                yield way, steps * max(busy_ns, waiting_ns) + adding_ns

    def launch(
        self, kernel: str, tiling: Tiling, parameters: Sequence[Any], arguments: Sequence[Any], mode: Mode = "write"
    ) -> None:
        """Launch `kernel<Tiles, parameters...>(schedule, arguments...)`: once, or twice if the sums are shared out.

        To add to the result, the launch that writes it gets one more parameter.
        """
        tiles, shares = self._tiles(tiling), tiling.shares
        if max(tiles, self.steps * LINE_BYTES // VECTOR_BYTES) > _MAX_COUNT:
            raise ValueError(
                f"{self.outer * self.inner} products of {self.m} x {self.k} by {self.k} x {self.n} pass the limit of "
                f"2**31 tiles, or of 32 GiB along the summed axis; pass them in parts"
            )
        kept, passes = None, {"kWhole": tiles}
        if shares > 1:
            kept = pk.empty((shares, tiles, tiling.rows * tiling.cols), pk.accumulator(self.dtype), "shares")
            passes = {"kShares": tiles * shares, "kOfShares": tiles}
        for sums, jobs in passes.items():
            adding = ["pk::Mode::kAdd"] if mode == "add" and sums != "kShares" else []
            name = pk.instance(kernel, tiling.spelled(self.dtype, sums), *parameters, *adding)
            grid, schedule = self._schedule(tiling, jobs, kept)
            threads, options = tiling.warps * pk.target().warp_size, (schedule, *arguments)
            starts_early = sums == "kOfShares"
            pk.launch(
                name, grid, threads, options, tiling.shared_bytes, starts_early=starts_early, cluster=tiling.cluster
            )

    def _best(self, access: Access) -> tuple[Tiling, float]:
        return min(self.estimates(access), key=lambda estimate: estimate[1])

    def _tile_rows(self, tiling: Tiling) -> int:
        return round_up(ceil_div(self.m, tiling.rows), tiling.cluster)

    def _tiles(self, tiling: Tiling) -> int:
        return self.outer * self.inner * self._tile_rows(tiling) * ceil_div(self.n, tiling.cols)

    def _shares(self, tiling: Tiling, tiles: int, resident: int) -> list[int]:
        """The numbers of jobs worth splitting each tile's sum into, where the tiles alone would leave the GPU idle."""
        most = min(self.steps // _MIN_SHARE_STEPS, resident // tiles)
        if most < 2 or tiling.rows * tiling.cols > _MAX_SHARED_TILE:
            return [1]
        wanted = 1, most, pk.target().processors // tiles, math.isqrt(self.steps)
        return sorted({min(max(count, 1), most) for count in wanted})

    def _keeping_blocks(self, tiling: Tiling, most: int) -> int:
        """A number of blocks with which each stays in one column of tiles and holds all its steps, or else 0."""
        blocks, tiles = most - most % ceil_div(self.n, tiling.cols), self._tiles(tiling)
        if self.outer * self.inner * tiling.cluster * tiling.shares > 1 or not tiling.is_persistent:
            return 0
        if not blocks or not self.steps or tiling.stages % self.steps:
            return 0
        return blocks if ceil_div(tiles, blocks) <= _KEEPING_GAIN * ceil_div(tiles, most) else 0

    def _schedule(self, tiling: Tiling, jobs: int, kept: Array | None) -> tuple[int, Any]:
        """The grid and the `pk::product::Schedule`. In pairs, every count of rows, jobs and blocks is even."""
        tile_rows, tile_cols = self._tile_rows(tiling), ceil_div(self.n, tiling.cols)
        blocks = min(jobs, tiling.resident_blocks(pk.target())) if tiling.is_persistent else jobs
        keeping = self._keeping_blocks(tiling, blocks)
        blocks = keeping or blocks
        waves = ceil_div(jobs, blocks * _MAX_TURNS)
        jobs_per_wave = blocks * ceil_div(jobs, blocks * waves)
        band_rows = 1 if keeping else min(_BAND_ROWS // tiling.rows, tile_rows)
        counts = jobs, jobs_per_wave, ceil_div(self.steps, tiling.shares), tiling.shares, tile_rows // band_rows
        return waves * blocks, pk.struct(
            kept,
            *np.array([self.m, self.n, self.k], np.int64),
            *np.array(counts, np.uint32),
            *map(pk.divisor, (blocks, self._tiles(tiling), tile_rows * tile_cols, band_rows * tile_cols, self.inner)),
            *map(pk.divisor, (band_rows, tile_rows % band_rows or band_rows)),
            np.bool_(keeping),
        )
