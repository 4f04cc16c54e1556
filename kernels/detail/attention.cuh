// What the attention kernels share: their arguments, a block's part of the cache, and the merging of partial results.
//
// Each warp keeps a softmax of its own over the positions that it reads. A block merges those of each head, and where
// a row is split among blocks, a second launch merges theirs. The order is fixed, so every run gives the same bits.

#ifndef KERNELS_DETAIL_ATTENTION_CUH_
#define KERNELS_DETAIL_ATTENTION_CUH_

#include "common/divisor.cuh"
#include "common/reduce.cuh"
#include "common/streaming.cuh"
#include "detail/infinity.cuh"

namespace pk::attention {

constexpr int kQuad = 4;

template <typename T>
using Quad = Vector<Accumulator<T>, kQuad>;

// An array by batch row, head and position. `data` is null if it was not given.
template <typename T>
struct Strided {
  T* data;
  int64 row_stride, head_stride, position_stride;

  __device__ __forceinline__ T* at(uint32 row, uint32 head, uint32 position) const {
    return data + (row * row_stride + head * head_stride + position * position_stride);
  }

  __device__ __forceinline__ Strided from(uint32 row, uint32 head, uint32 position) const {
    return {at(row, head, position), row_stride, head_stride, position_stride};
  }
};

// A lane's part of a head: `kCount` vectors, `apart` elements from one another.
template <typename T, int kCount>
struct Slice {
  Vector<T> vectors[kCount] = {};

  // Gives zeros for a head that is left out, and from `count` elements past `first`.
  __device__ __forceinline__ static Slice load(const T* first, bool is_kept, int apart, int count, Eviction eviction) {
    // Otherwise the compiler works out each address again under its condition, one after another.
    auto address = bit_cast<Vector<uint32, 2>>(first);
#pragma unroll
    for (uint32& word : address.words) make_opaque(word);
    Slice slice;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (is_kept && i * apart < count) slice.vectors[i] = load_once(bit_cast<const T*>(address) + i * apart, eviction);
    }
    return slice;
  }

  __device__ __forceinline__ Accumulator<T> operator[](int i) const {
    return widen(vectors[i / kVectorWidth<T>][i % kVectorWidth<T>]);
  }
};

// The larger score. It drops NaN, which reaches the result through its weight instead.
struct Peak {
  template <typename Number>
  __device__ __forceinline__ Number operator()(Number a, Number b) const {
    return fmax(a, b);
  }
};

// Part of a softmax-weighted sum. `weight` and `values` are relative to `exp(peak)`.
// In memory, one quad holds `peak` and `weight`, and the quads of all the head's values follow.
template <typename T>
struct Partial {
  using Number = Accumulator<T>;
  Quad<T> values = {};
  Number peak = -infinity<Number>(), weight = 0;

  // What to subtract from scores. While all of them are -inf, subtracting their peak would give NaN.
  __device__ __forceinline__ static Number origin(Number peak) { return peak == -infinity<Number>() ? 0 : peak; }

  __device__ __forceinline__ static Partial read(const Quad<T>* record, int quad) {
    const Quad<T> header = record[0];
    return {record[1 + quad], header[0], header[1]};
  }

  __device__ __forceinline__ static Partial merge(Partial a, Partial b) {
    const Number peak = fmax(a.peak, b.peak), of_a = exp(a.peak - origin(peak)), of_b = exp(b.peak - origin(peak));
    return {Quad<T>::from([&](int i) { return a.values[i] * of_a + b.values[i] * of_b; }), peak,
            a.weight * of_a + b.weight * of_b};
  }
};

// A block's work: positions `begin` to `end` for `heads` neighbouring heads that share a cache.
struct Share {
  uint32 row, first_beam, cache_head, first_head, heads, split, begin, end, sweep_end;

  __device__ __forceinline__ Eviction eviction(uint32 position) const {
    return Eviction::first_if(position >= sweep_end);
  }
};

// The memory reads more slowly for as long as writes trickle in. So the cache is read to be evicted first, which lets
// the scores stay in L2. But what earlier kernels wrote would then trickle out, so a long read starts by sweeping it
// out: the first `blocks` read their first `positions` as usual, if they have `least_positions` in all.
struct Sweep {
  uint32 blocks, positions, least_positions;
};

// Where a position is cached. It is fetched a tile ahead, and looked at only when that tile's turn comes.
struct Source {
  uint32 beam;
  uint8 is_kept;
};

// pykernels/ops/_attention.py packs this.
template <typename T>
struct Problem {
  using Number = Accumulator<T>;
  Strided<const T> q, k, v;      // Their last axes are `width` long, and aligned for vectors.
  Strided<const uint8> bias;     // With strides in bytes: it is T, or float.
  Strided<const uint8> lengths;  // Likewise: it is int, or int64.
  Strided<const uint8> mask;
  Strided<const uint32> indirection;  // By group of beams, beam and position.
  Strided<float> scores;
  T* out;
  Quad<T>* partials;  // `[rows, heads, splits]` records, if there is more than one split.
  Number scale;
  Divisor<> blocks_per_group, splits, cache_heads, beams;
  Sweep sweep;
  uint32 heads, group, positions, size, width;
  bool has_float_bias, has_long_lengths;

  __device__ __forceinline__ int quads() const { return (size + kQuad - 1) / kQuad; }

  // Blocks that read the same positions are neighbours, so that all but one find them in the L2 cache. Splits divide
  // the row's length, not the cache's, so that a mostly empty cache still keeps all of them busy.
  __device__ __forceinline__ Share share(uint32 most_heads, uint32 tile) const {
    Share share;
    share.row = blockIdx.x;
    const uint32 head_in_group = blocks_per_group.divide(share.row) * most_heads;
    share.split = splits.divide(share.row);
    share.cache_head = cache_heads.divide(share.row);
    share.first_head = share.cache_head * group + head_in_group;
    share.heads = min(group - head_in_group, most_heads);
    uint32 beam_group = share.row;
    share.first_beam = share.row - beams.divide(beam_group);

    const uint32 length = length_of(share.row);
    uint32 tiles = (length + tile - 1) / tile;
    const uint32 spare = splits.divide(tiles);
    share.begin = (share.split * tiles + min(share.split, spare)) * tile;
    share.end = max(min(share.begin + (tiles + (share.split < spare)) * tile, length), share.begin);
    const bool sweeps = blockIdx.x < sweep.blocks && share.end - share.begin >= sweep.least_positions;
    share.sweep_end = sweeps ? share.begin + sweep.positions : 0;
    if (scores.data) clear_scores_from(length, share);
    return share;
  }

  __device__ __forceinline__ Source fetch_source(const Share& share, uint32 position) const {
    Source source{share.row - share.first_beam, position < share.end};
    if (position < share.end && mask.data) source.is_kept = *mask.at(share.row, 0, position);
    if (position < share.end && indirection.data) {
      uint32 beam_group = share.row;
      const uint32 beam = beams.divide(beam_group);
      source.beam = *indirection.at(beam_group, beam, position);
    }
    return source;
  }

  // The row of the cache to read, or -1 if the position is left out.
  __device__ __forceinline__ int row_of(const Share& share, Source source) const {
    return source.is_kept && source.beam < beams.value ? static_cast<int>(share.first_beam + source.beam) : -1;
  }

  __device__ __forceinline__ Number bias_of(uint32 row, uint32 head, uint32 position) const {
    const uint8* address = bias.at(row, head, position);
    return biases<1>([=](int) { return address; })[0];
  }

  // The bias at each `address(i)`. The type is chosen once, so that no branch comes between the loads.
  template <int kCount, typename Function>
  __device__ __forceinline__ Vector<Number, kCount> biases(Function address) const {
    using Biases = Vector<Number, kCount>;
    return has_float_bias ? Biases::from([&](int i) { return *reinterpret_cast<const float*>(address(i)); })
                          : Biases::from([&](int i) { return widen(*reinterpret_cast<const T*>(address(i))); });
  }

  // The records in shared memory for `merge_slots`: one for each head in each slot.
  __device__ __forceinline__ Quad<T>* record_of(const Share& share, int slot, int head) const {
    return dynamic_shared<Quad<T>>() + (slot * share.heads + head) * (1 + quads());
  }

  __device__ __forceinline__ void merge_slots(const Share& share, int slots) const {
    __syncthreads();
    for (int item = threadIdx.x; item < share.heads * quads(); item += blockDim.x) {
      const int head = item / quads(), quad = item % quads();
      auto total = Partial<T>::read(record_of(share, 0, head), quad);
      for (int slot = 1; slot < slots; ++slot) {
        total = Partial<T>::merge(total, Partial<T>::read(record_of(share, slot, head), quad));
      }
      const int64 line = static_cast<int64>(share.row) * heads + share.first_head + head;
      if (partials) {
        Quad<T>* record = partials + (line * splits.value + share.split) * (1 + quads());
        if (quad == 0) record[0] = {{total.peak, total.weight}};
        record[1 + quad] = total.values;
      } else {
        write_result(line, quad, total);
      }
    }
  }

  __device__ __forceinline__ void write_result(int64 line, int quad, Partial<T> total) const {
    const Number inverse = 1 / total.weight;
    const auto result = [&](int i) { return narrow<T>(total.weight == 0 ? 0 : total.values[i] * inverse); };
    store_partial(out + line * size + quad * kQuad, Vector<T, kQuad>::from(result), size - quad * kQuad);
  }

  __device__ __forceinline__ uint32 length_of(uint32 row) const {
    if (!lengths.data) return positions;
    const uint8* address = lengths.at(row, 0, 0);
    const int64 given =
        has_long_lengths ? *reinterpret_cast<const int64*>(address) : *reinterpret_cast<const int*>(address);
    return given < 0 ? 0 : given < positions ? given : positions;
  }

  // The positions past the row's length are in no share, so the splits divide their scores.
  __device__ __forceinline__ void clear_scores_from(uint32 length, const Share& share) const {
    const uint32 first = length + share.split * blockDim.x + threadIdx.x;
#pragma unroll 1
    for (uint32 position = first; position < positions; position += splits.value * blockDim.x) {
#pragma unroll 1
      for (uint32 head = 0; head < share.heads; ++head) {
        *scores.at(share.row, share.first_head + head, position) = -infinity<float>();
      }
    }
  }
};

}  // namespace pk::attention

#endif  // KERNELS_DETAIL_ATTENTION_CUH_
