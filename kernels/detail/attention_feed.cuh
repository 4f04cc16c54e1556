// Brings a cache to shared memory for the matrix cores, a tile of 16 positions at a time.

#ifndef KERNELS_DETAIL_ATTENTION_FEED_CUH_
#define KERNELS_DETAIL_ATTENTION_FEED_CUH_

#include "detail/attention.cuh"

namespace pk::attention {

constexpr int kTile = 16;

// `kRows` heads in shared memory. The vectors in each 128 bytes are permuted, so that eight rows cover the banks.
// Padding the rows would too, but copies that straddle 128 bytes of shared memory lose 5% of the memory's bandwidth.
template <typename T, int kSize, int kRows>
struct Rows {
  static constexpr int kVectors = kSize / kVectorWidth<T>;
  // A run is the most of a row that never straddles 128 bytes.
  static constexpr int kLanes = kVectors % 4 ? 2 : kVectors % 8 ? 4 : 8, kRun = kLanes * kVectorWidth<T>;
  T elements[kRows][kSize];

  // The element in column `col + step`. They have no set bits in common, so a constant `step` costs little.
  __device__ __forceinline__ T* at(uint32 row, uint32 col, uint32 step) {
    const uint32 permutation = row / (8 / kLanes) % kLanes * kVectorWidth<T>;
    return elements[row] + (col ^ permutation ^ step % kRun) + step / kRun * kRun;
  }

  // A warp starts to copy rows of `width` elements, then zeros. Lane i has row i's address, or null for only zeros.
  // It is one of `team` that divide the rows.
  __device__ __forceinline__ void fill(const T* own, int width, Eviction eviction, int member = 0, int team = 1) {
    // Eight lanes fill 128 bytes together, even across two rows, which the memory system serves as one request.
    constexpr uint32 kAcross = kLanes == 8 ? 8 : kVectors, kCount = kRows * kAcross;
    const uint32 lane = threadIdx.x % kWarpSize, step = team * kWarpSize;
    uint64 next = shuffle(bit_cast<uint64>(own), (member * kWarpSize + lane) / kAcross % kWarpSize);
#pragma unroll 1
    for (uint32 start = member * kWarpSize; start < kCount; start += step) {
      const int row = (start + lane) / kAcross, first = (start % kAcross + lane) % kAcross * kVectorWidth<T>;
      const int count = next ? width - first : 0;
      const T* from = bit_cast<const T*>(next + first * sizeof(T));
      next = shuffle(bit_cast<uint64>(own), (start + step + lane) / kAcross % kWarpSize);
      if (kCount % kWarpSize && row >= kRows) continue;
#pragma unroll
      for (int i = 0; i < kSize; i += kAcross * kVectorWidth<T>) {
        copy_once_async(at(row, first, i), from + i, i < count, eviction);
      }
    }
  }
};

// The keys, and then the values.
template <typename T, int kSize>
using Tile = Rows<T, kSize, 2 * kTile>;

// A warp's way through a share of the cache, `stride` positions at a time. Lane i looks after row i of each tile.
template <typename T>
struct Feed {
  const Problem<T>& problem;
  const Share& share;
  uint32 first, stride;  // `first` is the next tile's first position.
  Strided<const T> cache = (threadIdx.x & kTile) == 0 ? problem.k : problem.v;
  Source source = problem.fetch_source(share, first + threadIdx.x % kTile);

  // Start to copy the next tile, with the rest of the team. Gives whether this lane's position is kept.
  template <int kSize>
  __device__ __forceinline__ int fetch(Tile<T, kSize>& tile, int member, int team) {
    const uint32 position = first + threadIdx.x % kTile;
    const int row = problem.row_of(share, source);
    source = problem.fetch_source(share, position + stride);
    const T* own = row >= 0 ? cache.at(row, share.cache_head, position) : nullptr;
    if (first < share.end) tile.fill(own, problem.width, share.eviction(first), member, team);
    commit_copies();
    first += stride;
    return row >= 0;
  }
};

}  // namespace pk::attention

#endif  // KERNELS_DETAIL_ATTENTION_FEED_CUH_
