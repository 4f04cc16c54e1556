"""Which kernel `decode_attention` runs, and how it divides the cache among blocks and warps."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from pykernels import runtime as pk
from pykernels.ops._sizes import ceil_div, next_power_of_two, round_up
from pykernels.runtime import Array

# These are kernels/decode_attention.cu's.
QUAD = 4
_ELEMENTS_PER_LANE = 8
_BYTES_IN_FLIGHT = 128
_PER_HEAD_SUMS_BYTES = 2048
_GROUP_TILE = 16

_FAST_AT_DOUBLES = ("sm_80", "sm_90")
_RESERVED_SHARED_BYTES = 1024  # What CUDA adds to each block's shared memory.
_SCHEDULERS = 4  # How many of a processor's warps can work at once.

# On an H100: the reading that empties the L2 cache, and the smallest cache that gains from it.
_SWEEP_BYTES = 90_000_000
_LEAST_SWEPT_BYTES = 300_000_000

# A rough model of time, fitted to an H100. It only has to rank the ways to divide one problem.
_PER_HEAD_TRIP_US = 1.02
_PER_GROUP_WAIT_US = 0.566
_TILE_WORK_US = 0.158
_NARROW_SUM_US, _WIDE_SUM_US = 0.0003, 0.00073  # A tile's work for each element of a warp's results.
_SHARED_BYTES_PER_US = 21_800  # Each processor's part of the memory's bandwidth.
_PEAK_BYTES_PER_US = 115_000  # What one processor can read while others idle.
_REREAD_COST = 0.5  # Of bytes that a neighbouring block has brought to the L2 cache.
_ONE_SLOT_COST = 1.47  # Of the scores: the memory is slower at short runs.
_UNEVEN_COST = 0.021  # Of the share by which the busiest processor has more blocks than the average one.
_STRAGGLING_COST = 0.049  # Of a wave: its blocks do not all end together.
_BARRIER_COST = 0.05  # Of each warp that the others wait for, in tiles' work.
_MERGED_SLOT_US = 0.086
_MERGED_ELEMENT_US = 5.6e-5
_SECOND_LAUNCH_US = 3.64
_SPLIT_US = 0.013
_PARTIAL_ELEMENT_US = 4.1e-6


@dataclass(frozen=True)
class Block:
    """A kernel's block, for up to `heads` heads. A processor holds `resident` of them.

    Each of its `slots` takes `tile` positions at a time. Each warp waits `wait_us` for those, and works for `work_us`.
    """

    kernel: str
    arguments: tuple[Any, ...]
    warps: int
    shared_bytes: int
    resident: int
    heads: int
    slots: int
    tile: int
    wait_us: float
    work_us: float = 0


def record_length(size: int) -> int:
    """The numbers in a head's partial result."""
    return QUAD + round_up(size, QUAD)


def schedule(k: Array, group: int) -> tuple[Block, int]:
    """The block to run, and the parts that each row is split into."""
    return min(_choices(k, group), key=lambda choice: _estimate_us(k, group, *choice))


def sweep(k: Array, block: Block, grid: int, blocks_per_group: int) -> tuple[int, int, int]:
    """The fields of `Sweep`: the start of the first wave of blocks, or as many whole blocks as it takes."""
    position_bytes = ceil_div(2 * k.shape[3] * k.itemsize, blocks_per_group)
    wave = min(grid, block.resident * pk.target().processors)
    blocks = max(wave, grid * _SWEEP_BYTES // max(2 * k.nbytes, _SWEEP_BYTES))
    return blocks, ceil_div(_SWEEP_BYTES, wave * position_bytes), ceil_div(_LEAST_SWEPT_BYTES, grid * position_bytes)


def _choices(k: Array, group: int) -> Iterator[tuple[Block, int]]:
    rows, cache_heads, positions, _ = k.shape
    for block in _blocks(k, group):
        count, most = rows * cache_heads * ceil_div(group, block.heads), ceil_div(positions, block.tile * block.slots)
        for per_processor in (0, 1, 2, 3, 4, 6, 8, 16, 32) if block.resident else ():
            yield block, max(min(per_processor * pk.target().processors // count, most), 1)


def _blocks(k: Array, group: int) -> Iterator[Block]:
    target, is_narrow = pk.target(), k.itemsize == 2
    has_cores = target.vendor == "cuda" and target.name != "sm_75" if is_narrow else target.name in _FAST_AT_DOUBLES
    # Plain arithmetic falls behind the memory for shared caches, the shortest 16-bit heads, and float64.
    needs_cores = group > 1 or k.itemsize == 8 or (is_narrow and k.shape[3] <= 32)
    if not (has_cores and needs_cores):
        yield from _per_head_blocks(k)
    if has_cores and (needs_cores or is_narrow):
        yield from _per_group_blocks(k, group)


def _per_head_blocks(k: Array) -> Iterator[Block]:
    warp_size, size, number_bytes = pk.target().warp_size, k.shape[3], pk.accumulator(k.dtype).itemsize
    lanes = next_power_of_two(ceil_div(size, _ELEMENTS_PER_LANE))
    for warps in (1, 2, 4, 8, 16):
        yield Block(
            kernel=pk.instance("attend_per_head", k.dtype),
            arguments=(lanes,),
            warps=warps,
            shared_bytes=warps * record_length(size) * number_bytes,
            resident=_PER_HEAD_SUMS_BYTES // (number_bytes * warps * warp_size),
            heads=1,
            slots=warps,
            tile=warp_size,
            wait_us=_PER_HEAD_TRIP_US * 2 * ceil_div(lanes * _ELEMENTS_PER_LANE * k.itemsize, _BYTES_IN_FLIGHT),
        )


def _per_group_blocks(k: Array, group: int) -> Iterator[Block]:
    size, is_narrow = k.shape[3], k.itemsize == 2
    bound = max(round_up(size, 16) if is_narrow and size < 128 else next_power_of_two(size), 32)
    warp_heads = 16 if is_narrow and group > 8 else 8
    most_warps = 16 if bound * warp_heads * k.itemsize <= (2048 if is_narrow else 1024) else 8
    group_warps, stages = ceil_div(group, warp_heads), 3 if bound * k.itemsize < 128 else 2
    for team in sorted({ceil_div(group_warps, ceil_div(group_warps, most)) for most in (1, 2, 4, 8)}):
        heads = min(team * warp_heads, group)
        for slots in sorted({max(most_warps // (team * blocks), 1) for blocks in (1, 2, 4, 8, 16)}):
            rows_bytes = (team * warp_heads + slots * stages * 2 * _GROUP_TILE) * bound * k.itemsize
            scores_bytes = team * slots * warp_heads * _GROUP_TILE * 4
            records_bytes = slots * heads * record_length(size) * pk.accumulator(k.dtype).itemsize
            shared_bytes = max(rows_bytes + scores_bytes, records_bytes)
            fitting = (pk.target().max_shared_bytes + _RESERVED_SHARED_BYTES) // (shared_bytes + _RESERVED_SHARED_BYTES)
            yield Block(
                kernel=pk.instance("attend_per_group", k.dtype, bound, warp_heads),
                arguments=(pk.divisor(team), slots),
                warps=team * slots,
                shared_bytes=shared_bytes,
                resident=min(most_warps // (team * slots), fitting),
                heads=heads,
                slots=slots,
                tile=_GROUP_TILE,
                wait_us=_PER_GROUP_WAIT_US,
                work_us=_TILE_WORK_US + bound * warp_heads * (_NARROW_SUM_US if is_narrow else _WIDE_SUM_US),
            )


def _estimate_us(k: Array, group: int, block: Block, splits: int) -> float:
    """Too few warps leave the memory idle, as does a last wave of a few long blocks. Splits cost a second launch."""
    processors, (rows, cache_heads, positions, size) = pk.target().processors, k.shape
    parts, turns = ceil_div(group, block.heads), ceil_div(positions, block.tile * block.slots * splits)
    read_bytes, scores_bytes = 2 * size * k.itemsize * positions / splits, 4 * block.heads * positions / splits
    scores_bytes *= 1 + _ONE_SLOT_COST / block.slots if block.work_us else 1
    traffic_bytes = read_bytes * (1 + _REREAD_COST * (parts - 1)) / parts + scores_bytes

    def wave_us(count: int) -> float:
        busiest = ceil_div(count, processors)
        in_line = ceil_div(busiest * block.warps, _SCHEDULERS) + block.warps * _BARRIER_COST
        turn_us = max(block.wait_us + block.work_us, in_line * block.work_us)
        alone_us = max(turns * turn_us, busiest * read_bytes / _PEAK_BYTES_PER_US)
        together_us = count / processors * traffic_bytes / _SHARED_BYTES_PER_US
        together_us *= 1 + _UNEVEN_COST * (busiest * min(processors, count) / count - 1)
        ending_us = block.slots * (_MERGED_SLOT_US + block.heads * size * _MERGED_ELEMENT_US)
        # Near the point where the two limits meet, both slow it down.
        return math.cbrt(alone_us**3 + together_us**3) + ending_us

    blocks, resident = rows * cache_heads * parts * splits, processors * block.resident
    (waves, rest), first_us = divmod(blocks, resident), wave_us(min(blocks, resident))
    merge_us = _SECOND_LAUNCH_US + splits * (_SPLIT_US + rows * cache_heads * group * size * _PARTIAL_ELEMENT_US)
    return (waves + _STRAGGLING_COST) * first_us + (wave_us(rest) if rest else 0) + (splits > 1) * merge_us
