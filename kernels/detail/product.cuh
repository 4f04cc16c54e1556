// The main loop of gemm, gemm_reduce and conv2d. pykernels/ops/_product.py chooses the numbers.
//
// A job is one tile of the result, or a share of its sum. A wave of blocks fills the GPU, and takes a run of jobs in
// turns. A block's copies run a few steps ahead of its multiplications, across jobs too, so the next tile loads while
// this one is written.
//
// A loader has `seek(job)`, then `load(stage, step, loads_b)` for each step, and says which tiles it transposes,
// and whether each team of warps loads the rows of `a` that it multiplies. If the copy engine does its work, only the
// warps for which it `takes_part()` call those, and all of them `wait` for each stage.
// An epilogue has `write(product, job, first_row)` for each tile, and then `finish()`.

#ifndef KERNELS_DETAIL_PRODUCT_CUH_
#define KERNELS_DETAIL_PRODUCT_CUH_

#include "common/copy_engine.cuh"
#include "common/divisor.cuh"
#include "common/matrix.cuh"

namespace pk::product {

// What loads the tiles. A pair is a cluster of two blocks, whose tiles lie one above the other and share their b.
enum class Feed { kThreads, kEngine, kEngineInPairs };

// Where the tiles are too few to fill the GPU, one launch leaves shares of their sums, and a second adds those up.
enum class Sums { kWhole, kShares, kOfShares };

// The warps lie one above another, each as wide as the tile.
// NOLINTBEGIN(whitespace/indent_namespace)
template <typename T, int kTileRows, int kTileCols, int kPartRows, int kStageCount, int kBlocksResident,
          Cores kTileCores, Feed kFeed, Sums kJobSums, int kPiecesStaged, bool kEngineWrites>
// NOLINTEND
struct Tiling {
  using Element = T;
  using Product = WarpProduct<T, kPartRows, kTileCols, kTileCores>;
  using Tile = SharedTile<T>;
  static constexpr int kRows = kTileRows, kCols = kTileCols, kWarpRows = kPartRows;
  static constexpr int kStages = kStageCount, kBlocks = kBlocksResident, kDepth = Tile::kDepth;
  static constexpr int kWarps = kRows / kWarpRows, kThreads = kWarps * kWarpSize;
  static constexpr bool kByEngine = kFeed != Feed::kThreads, kIsPaired = kFeed == Feed::kEngineInPairs;
  static constexpr Sums kSums = kJobSums;
  // Each warp has room in shared memory for so many pieces of the result, each a line's worth of a few rows.
  static constexpr int kStagedPieces = kPiecesStaged, kPieceRows = 16;
  static constexpr bool kWritesByEngine = kEngineWrites;
  // The smallest tile takes the smallest matrices, so it alone skips work past an edge.
  static constexpr bool kSkipsEdges = kRows * kCols <= 64 * 64 && !Product::kIsAsync;

  // This warp's number. Matrix descriptors and the copy engine need the compiler to know that its lanes agree.
  __device__ __forceinline__ static int warp() {
    if constexpr (kByEngine || kWritesByEngine || Product::kIsAsync) return detail::uniform_warp();
    return threadIdx.x / kWarpSize;
  }

  // Shared memory has the stages, then the warps' room for the result, then what the loader needs.
  __device__ __forceinline__ static Tile a(int stage, bool is_transposed = false) {
    return {tile_memory() + stage * (kRows + kCols) * Tile::kLineBytes, is_transposed};
  }
  __device__ __forceinline__ static Tile b(int stage, bool is_transposed = false) {
    return {a(stage).bytes + kRows * Tile::kLineBytes, is_transposed};
  }
  __device__ __forceinline__ static Tile staging(int warp, int piece) {
    return {a(kStages).bytes + (warp * kStagedPieces + piece) * kPieceRows * Tile::kLineBytes, false};
  }
  __device__ __forceinline__ static uint8* spare() { return staging(kWarps, 0).bytes; }
};

struct Job {
  uint32 matrix, outer, inner;  // The matrix's number, and its index on the two batch axes.
  uint32 first_step;
  int64 row, col;
};

struct Schedule {
  void* kept;  // The sums of each job, where a tile has several.
  int64 m, n, k;
  uint32 jobs, jobs_per_wave, steps, shares, whole_bands;
  Divisor<> blocks_per_wave, tiles, tiles_per_matrix, tiles_per_band, inner_matrices;
  Divisor<> band_rows, last_band_rows;
  bool keeps_b;  // Whether each stage would get the same part of b every time, so that it is loaded only once.

  // This block's jobs are `blocks_per_wave` apart.
  struct Turns {
    uint32 first, end;
  };
  __device__ __forceinline__ Turns turns() const {
    uint32 wave = blockIdx.x;
    const uint32 block = blocks_per_wave.divide(wave), begin = wave * jobs_per_wave;
    return {begin + block, min(begin + jobs_per_wave, jobs)};
  }

  // Tiles go down a band of rows first, so that the blocks that run together share operands in the L2 cache.
  template <typename Tiles>
  __device__ __forceinline__ Job job(uint32 index) const {
    uint32 share = 0;
    if constexpr (Tiles::kSums == Sums::kShares) share = index, index = tiles.divide(share);
    uint32 band = tiles_per_matrix.divide(index), outer = index;
    uint32 across = tiles_per_band.divide(band);
    const uint32 inner = inner_matrices.divide(outer);
    const int64 row =
        band * band_rows.value + (band < whole_bands ? band_rows.divide(across) : last_band_rows.divide(across));
    const int64 col = across;
    return {index, outer, inner, share * steps, row * Tiles::kRows, col * Tiles::kCols};
  }
};

// `count`, held between 0 and `most`.
__device__ __forceinline__ int up_to(int64 count, int most) { return count < 0 ? 0 : count < most ? count : most; }

// The stages in shared memory, and the copies that fill them.
template <typename Tiles, typename Loader>
class Pipeline {
  using Product = typename Tiles::Product;
  // The engine refills a stage as soon as it has been read, which wgmma does in the background of the next step.
  // Threads refill it after the next step's barrier.
  static constexpr int kStages = Tiles::kStages, kAhead = kStages - (!Tiles::kByEngine || Product::kIsAsync);
  static_assert(kAhead > (Tiles::kByEngine ? 1 : 0));

 public:
  __device__ __forceinline__ Pipeline(const Schedule& schedule, Loader& loader)
      : schedule_(schedule), loader_(loader), turns_(schedule.turns()) {
    if constexpr (Tiles::kIsPaired) detail::meet_cluster();  // Each must be ready for the other's copies.
#pragma unroll 1
    for (int stage = 0; stage < kAhead && schedule.steps; ++stage) fetch(stage);
    if constexpr (Tiles::kByEngine) __syncthreads();
  }

  // Call `multiply(a, b)` with the next step's tiles.
  template <typename Multiply>
  __device__ __forceinline__ void advance(Product& product, Multiply multiply) {
    const auto a = Tiles::a(stage_, Loader::kTransposesA), b = Tiles::b(stage_, Loader::kTransposesB);
    const int refilled = kAhead == kStages ? stage_ : (stage_ ? stage_ : kStages) - 1;
    if constexpr (Tiles::kByEngine) {
      loader_.wait(stage_, parity_);
      multiply(a, b);
      product.template wait<kStages - kAhead>();
      // A barrier alone would let the engine overwrite the stage while a thread's reads of it are still queued.
      if constexpr (!Product::kIsAsync) detail::fence_shared();
      meet();
      fetch(refilled);
    } else {
      wait_for_copies<kAhead - 1>();
      Product::publish();
      meet();  // Now the stage is full, and its readers are done with the one before it.
      if constexpr (!Product::kIsAsync) fetch(refilled);
      multiply(a, b);
      if constexpr (Product::kIsAsync) fetch(refilled);
      product.wait();
    }
    if (++stage_ == kStages) stage_ = 0, parity_ ^= 1, has_b_for_good_ = schedule_.keeps_b;
  }

 private:
  // Once b is in place for good the teams drift apart, and one writes while another multiplies.
  __device__ __forceinline__ void meet() const {
    if constexpr (Tiles::kIsPaired) {
      detail::meet_cluster();
    } else if (Loader::kTeamsLoadOwnRows && has_b_for_good_) {
      Product::sync_team();
    } else {
      __syncthreads();
    }
  }

  // Start the next step's copies. Past the last job threads commit an empty group, which keeps their waits in step.
  __device__ __forceinline__ void fetch(int stage) {
    if constexpr (Tiles::kByEngine) {
      if (!loader_.takes_part()) return;
    }
    if (step_ == end_ && turns_.first < turns_.end) {
      const Job job = schedule_.job<Tiles>(turns_.first);
      loader_.seek(job);
      step_ = job.first_step;
      end_ = step_ + schedule_.steps;
      turns_.first += schedule_.blocks_per_wave.value;
    }
    if (step_ != end_) loader_.load(stage, step_++, loads_b_);
    if (stage == kStages - 1 && schedule_.keeps_b) loads_b_ = false;
    if constexpr (!Tiles::kByEngine) commit_copies();
  }

  const Schedule& schedule_;
  Loader& loader_;
  Schedule::Turns turns_;
  uint32 step_ = 0, end_ = 0, parity_ = 0;
  int stage_ = 0;
  bool loads_b_ = true, has_b_for_good_ = false;
};

// Calls `visit(sum, kept)` for each of a thread's sums, with the place where job `index` keeps it.
template <typename Tiles, typename Visit>
__device__ __forceinline__ void for_share(typename Tiles::Product& product, const Schedule& schedule, uint32 index,
                                          Visit visit) {
  auto* kept = static_cast<Accumulator<typename Tiles::Element>*>(schedule.kept) + threadIdx.x;
  kept += static_cast<int64>(index) * Tiles::kRows * Tiles::kCols;
#pragma unroll
  for (int r = 0; r < Tiles::Product::kLaneRows; ++r) {
#pragma unroll
    for (int c = 0; c < Tiles::Product::kLaneCols; ++c, kept += Tiles::kThreads) visit(product.sum(r, c), *kept);
  }
}

// Do this block's jobs. `sum(product, job, index, has_rows)` makes each one's sums.
template <typename Tiles, typename Epilogue, typename Sum>
__device__ __forceinline__ void take_turns(const Schedule& schedule, Epilogue& epilogue, int first_row, Sum sum) {
  const Schedule::Turns turns = schedule.turns();
  for (uint32 index = turns.first; index < turns.end; index += schedule.blocks_per_wave.value) {
    const Job job = schedule.job<Tiles>(index);
    const bool has_rows = !Tiles::kSkipsEdges || job.row + first_row < schedule.m;
    typename Tiles::Product product;
    sum(product, job, index, has_rows);
    if (!has_rows) continue;
    if constexpr (Tiles::kSums == Sums::kShares) {
      for_share<Tiles>(product, schedule, index, [](auto& sum, auto& kept) { kept = sum; });
    } else {
      epilogue.write(product, job, first_row);
    }
  }
  epilogue.finish();
}

template <typename Tiles, typename Loader, typename Epilogue>
__device__ __forceinline__ void run(const Schedule& schedule, Loader loader, Epilogue epilogue) {
  const int first_row = Tiles::warp() * Tiles::kWarpRows;
  if constexpr (Tiles::kSums == Sums::kOfShares) {
    wait_for_earlier_kernels();
    take_turns<Tiles>(schedule, epilogue, first_row, [&](auto& product, const Job&, uint32 index, bool has_rows) {
#pragma unroll 1
      for (uint32 share = 0; has_rows && share < schedule.shares; ++share, index += schedule.tiles.value) {
        for_share<Tiles>(product, schedule, index, [](auto& sum, auto& kept) { sum += kept; });
      }
    });
  } else {
    Pipeline<Tiles, Loader> pipeline(schedule, loader);
    take_turns<Tiles>(schedule, epilogue, first_row, [&](auto& product, const Job& job, uint32, bool has_rows) {
#pragma unroll 1
      for (uint32 step = 0; step < schedule.steps; ++step) {
        const int64 done = static_cast<int64>(job.first_step + step) * Tiles::kDepth;
        const int depth = Tiles::kSkipsEdges ? up_to(schedule.k - done, Tiles::kDepth) : Tiles::kDepth;
        pipeline.advance(product, [&](auto a, auto b) {
          if (has_rows) product.add(a, b, {first_row, 0}, depth);
        });
      }
      product.wait();
    });
  }
}

}  // namespace pk::product

#endif  // KERNELS_DETAIL_PRODUCT_CUH_
