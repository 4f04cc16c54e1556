// One decoding step of attention, which reads the cache once and is bound by that.

#include "detail/attention_group.cuh"

template <typename T>
constexpr int kPerHeadThreads = 2048 / sizeof(pk::Accumulator<T>);
/// As many as have registers for their sums.
template <typename T, int kSize, int kHeads>
constexpr int kPerGroupThreads = kSize * kHeads * sizeof(T) <= (sizeof(T) == 2 ? 2048 : 1024) ? 512 : 256;
constexpr int kMergeThreads = 128;

using pk::attention::kQuad;
using pk::attention::kTile;
using pk::attention::Partial;
using pk::attention::Problem;
using pk::attention::Quad;
using pk::attention::Share;
using pk::attention::Slice;

/// Attention for one head in each block.
///
/// A warp takes a tile of one position for each lane, and that lane computes its weight. Each `lanes` neighbours, which
/// hold a head between them, read their own positions' keys together, and then their values.
template <typename T>
__global__ void PK_LAUNCH_BOUNDS(kPerHeadThreads<T>, 1) attend_per_head(const Problem<T> problem, int lanes) {
  using Number = pk::Accumulator<T>;
  constexpr int kElementsPerLane = 8, kLoadsInFlight = 8;
  constexpr int kWidth = pk::kVectorWidth<T>, kVectors = kElementsPerLane / kWidth, kSteps = kLoadsInFlight / kVectors;
  using Part = Slice<T, kVectors>;
  using Sums = pk::Vector<Number, kElementsPerLane>;
  const int lane = threadIdx.x % pk::kWarpSize, warp = pk::detail::uniform_warp(), place = lane & (lanes - 1);
  const pk::uint32 leader = lane - place;
  const int apart = lanes * kWidth, count = problem.width - place * kWidth;

  const Share share = problem.share(1, pk::kWarpSize);
  const Part query = Part::load(problem.q.at(share.row, share.first_head, 0) + place * kWidth, true, apart, count,
                                pk::Eviction::first_if(true));
  Number peak = -pk::infinity<Number>(), weights = 0;
  Sums sums{};
  auto source = problem.fetch_source(share, share.begin + threadIdx.x);
  for (pk::uint32 tile = share.begin + warp * pk::kWarpSize; tile < share.end; tile += blockDim.x) {
    const pk::uint32 position = tile + lane;
    const int row = problem.row_of(share, source);
    source = problem.fetch_source(share, position + blockDim.x);
    const Number bias = problem.bias.data && row >= 0 ? problem.bias_of(share.row, share.first_head, position) : 0;
    Part parts[kSteps];
    const auto load_steps = [&](const pk::attention::Strided<const T>& cache, int first) {
      const auto rows =
          pk::Vector<int, kSteps>::from([&](int i) { return pk::shuffle(row, (leader + first + i) % pk::kWarpSize); });
      const T* start = cache.at(0, share.cache_head, tile + leader + first) + place * kWidth;
#pragma unroll
      for (int i = 0; i < kSteps; ++i, start += cache.position_stride) {
        parts[i] = Part::load(start + static_cast<pk::uint32>(rows[i]) * cache.row_stride,
                              rows[i] >= 0 && first + i < lanes, apart, count, share.eviction(tile));
      }
    };

    Number product = 0;
    for (int first = 0; first < lanes; first += kSteps) {
      load_steps(problem.k, first);
      auto products = pk::Vector<Number, kSteps>::from([&](int i) {
        Number sum = 0;
#pragma unroll
        for (int e = 0; e < kElementsPerLane; ++e) sum += query[e] * parts[i][e];
        return sum;
      });
      products = pk::warp_reduce(products, pk::Sum(), lanes);
#pragma unroll
      for (int i = 0; i < kSteps; ++i) product = place == first + i ? products[i] : product;
    }
    load_steps(problem.v, 0);

    const Number score = row >= 0 ? problem.scale * product + bias : -pk::infinity<Number>();
    if (problem.scores.data && position < share.end) *problem.scores.at(share.row, share.first_head, position) = score;
    const Number previous = peak;
    peak = pk::warp_reduce(fmax(peak, score), pk::attention::Peak());
    const Number decay = exp(previous - Partial<T>::origin(peak)), weight = exp(score - Partial<T>::origin(peak));
    weights = weights * decay + weight;
    sums = Sums::from([&](int e) { return sums[e] * decay; });
    for (int first = 0;; load_steps(problem.v, first)) {
#pragma unroll
      for (int i = 0; i < kSteps; ++i) {
        const Number factor = pk::shuffle(weight, (leader + first + i) % pk::kWarpSize);
        sums = Sums::from([&](int e) { return sums[e] + factor * parts[i][e]; });
      }
      if ((first += kSteps) >= lanes) break;
    }
  }

  weights = pk::warp_reduce(weights, pk::Sum());
  for (int distance = lanes; distance < pk::kWarpSize && distance < share.end - share.begin; distance *= 2) {
    sums = pk::Sum()(sums, pk::shuffle(sums, lane ^ distance));
  }
  Quad<T>* record = problem.record_of(share, warp, 0);
  if (lane == 0) record[0] = {{peak, weights}};
#pragma unroll
  for (int e = 0; e < kElementsPerLane; ++e) {
    const int element = (e / kWidth * lanes + place) * kWidth + e % kWidth;
    if (leader == 0 && element < problem.quads() * kQuad) reinterpret_cast<Number*>(record + 1)[element] = sums[e];
  }
  problem.merge_slots(share, blockDim.x / pk::kWarpSize);
}

/// Attention for heads that share a cache, on NVIDIA's matrix cores. `kSize` bounds the head's size.
///
/// Each `team` neighbouring warps fill a slot: they copy their tiles to shared memory together, and take `kHeads` each.
template <typename T, int kSize, int kHeads>
__global__ void PK_LAUNCH_BOUNDS((kPerGroupThreads<T, kSize, kHeads>), 1)
    attend_per_group(const Problem<T> problem, pk::Divisor<> team, pk::uint32 slots) {
  using Softmax = pk::attention::GroupSoftmax<T, kSize, kHeads>;
  using Scores = typename Softmax::Scores;
  const int lane = threadIdx.x % pk::kWarpSize, warp = pk::detail::uniform_warp();
  pk::uint32 slot = warp;
  const int member = team.divide(slot);
  const Share share = problem.share(team.value * kHeads, kTile);
  const pk::uint32 first_head = share.first_head + member * kHeads, stride = slots * kTile;
  const int heads = min(static_cast<int>(share.heads) - member * kHeads, kHeads);
  // Each slot reads one tile while it fills another. The smallest are too little to keep in flight, so it fills two.
  constexpr int kStages = kSize * sizeof(T) < 128 ? 3 : 2;
  auto* tiles = reinterpret_cast<pk::attention::Tile<T, kSize>*>(pk::tile_memory());
  auto* queries = reinterpret_cast<typename Softmax::Queries*>(tiles + kStages * slots);
  float* staged = reinterpret_cast<float*>(queries + team.value) + warp * kHeads * kTile;
  tiles += kStages * slot;

  pk::attention::Feed<T> feed{problem, share, share.begin + slot * kTile, stride};
  const T* query = lane < heads ? problem.q.at(share.row, first_head + lane, 0) : nullptr;
  if (slot == 0) queries[member].fill(query, problem.width, pk::Eviction::first_if(true));
  int kept_bits = 0;  // Whether this lane's position is kept, in each tile on its way.
#pragma unroll 1
  for (int stage = 0; stage < kStages - 1; ++stage) kept_bits |= feed.fetch(tiles[stage], member, team.value) << stage;

  Softmax softmax;
  for (pk::uint32 start = share.begin, stage = 0; start < share.end; start += stride, stage = (stage + 1) % kStages) {
    const pk::uint32 first = start + slot * kTile;
    const int is_own_kept = kept_bits & 1;
    kept_bits = kept_bits >> 1 | feed.fetch(tiles[(stage + kStages - 1) % kStages], member, team.value)
                                     << (kStages - 2);
    const auto nearest_bias = [&](int i) {
      const pk::uint32 head = min(first_head + softmax.head(i), share.first_head + share.heads - 1);
      return problem.bias.at(share.row, head, min(first + softmax.position(i % 4), share.end - 1));
    };
    const Scores bias = problem.bias.data ? problem.template biases<Scores::kWidth>(nearest_bias) : Scores{};
    pk::wait_for_copies<kStages - 1>();
    __syncthreads();
    if (first < share.end) {
      const Scores products = softmax.multiply_keys(queries[member], tiles[stage], start == share.begin);
      const auto is_kept =
          pk::Vector<int, 4>::from([&](int c) { return pk::shuffle(is_own_kept, softmax.position(c)); });
      const Scores scores = Scores::from([&](int i) {
        return is_kept[i % 4] ? problem.scale * products[i] + bias[i] : -pk::infinity<pk::Accumulator<T>>();
      });
      if (problem.scores.data) {
        softmax.write_scores(scores, staged, problem.scores.from(share.row, first_head, first), heads,
                             share.end - first);
      }
      softmax.add_values(softmax.weigh(scores), tiles[stage]);
    }
    __syncthreads();
  }
  pk::wait_for_copies<0>();  // With no positions, nothing has waited for the queries, whose place the records take.
  __syncthreads();
  softmax.write_records(problem.record_of(share, slot, member * kHeads), heads, problem.quads());
  problem.merge_slots(share, slots);
}

/// Merge the splits of each of `lines` heads into its result. Each `lanes` neighbours take four of its elements.
template <typename T>
__global__ void __launch_bounds__(kMergeThreads) merge_splits(const Problem<T> problem, pk::uint32 lines, int lanes) {
  const pk::uint32 item = blockIdx.x * (kMergeThreads / lanes) + threadIdx.x / lanes, place = threadIdx.x % lanes;
  const pk::uint32 line = item / problem.quads(), quad = item % problem.quads();
  const pk::uint32 splits = line < lines ? problem.splits.value : 0;
  const Quad<T>* records = problem.partials + static_cast<pk::int64>(line) * splits * (1 + problem.quads());
  Partial<T> total;
  pk::wait_for_earlier_kernels();
  for (pk::uint32 split = place; split < splits; split += kQuad * lanes) {
    Partial<T> parts[kQuad];
#pragma unroll
    for (int i = 0; i < kQuad; ++i) {
      const pk::int64 at = split + i * lanes;
      if (at < splits) parts[i] = Partial<T>::read(records + at * (1 + problem.quads()), quad);
    }
#pragma unroll
    for (const Partial<T>& part : parts) total = Partial<T>::merge(total, part);
  }
  for (int distance = 1; distance < lanes; distance *= 2) {
    const int other = (threadIdx.x ^ distance) % pk::kWarpSize;
    const Partial<T> theirs{pk::shuffle(total.values, other), pk::shuffle(total.peak, other),
                            pk::shuffle(total.weight, other)};
    total = Partial<T>::merge(total, theirs);
  }
  if (place == 0 && line < lines) problem.write_result(line, quad, total);
}

/// Write zeros to `count` vectors: the padding of heads that vectors do not divide.
template <typename Vector>
__global__ void clear(void* vectors, pk::int64 count) {
  const pk::int64 i = static_cast<pk::int64>(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < count) static_cast<Vector*>(vectors)[i] = {};
}
