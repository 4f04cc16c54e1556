// A warp's softmax for heads that share a cache, on NVIDIA's matrix cores, a tile of 16 positions at a time.
//
// The first product, heads by positions, leaves a lane the scores of head `line`, and of the head 8 further on. Their
// weights are then its part of the second product's right operand, so that product is elements by heads.

#ifndef KERNELS_DETAIL_ATTENTION_GROUP_CUH_
#define KERNELS_DETAIL_ATTENTION_GROUP_CUH_

#include "common/matrix.cuh"
#include "detail/attention_feed.cuh"

namespace pk::attention {

// Weights enter the second product as a sum of pieces in T, which keeps float's precision. Each piece but the last is
// a little less than what remains, so that none is zero or negative: an infinite value then gives infinity, not NaN.
// A weight is at most e to the power `kCeiling`. Half's are large, to keep the small ones clear of its denormals.
template <typename T>
struct Weights {
  static constexpr int kPieces = 3, kFractionBits = 7, kCeiling = 0;
};
template <>
struct Weights<half> {
  static constexpr int kPieces = 2, kFractionBits = 10, kCeiling = 11;
};

template <typename T, int kSize, int kHeads>
struct GroupSoftmax {
  // Wider types are summed in double, which leaves registers for only eight heads.
  static constexpr bool kIsNarrow = sizeof(T) == 2;
  static_assert(kWarpSize == 32 && kSize % 16 == 0 && (kHeads == 8 || (kHeads == 16 && kIsNarrow)));
  static constexpr int kLines = kHeads / 8;
  // Large groups are bound by reads of shared memory, and only these sizes have registers to spare.
  static constexpr bool kHoldsQueries = kHeads == 16 && kSize > 64 && kSize <= 128;
  using Core = detail::MatrixCore<If<kIsNarrow, T, double>>;
  static_assert(Core::kDepth == (kIsNarrow ? 16 : 8));
  using Sum = typename Core::Sum;
  using Number = Accumulator<T>;
  using Queries = Rows<T, kSize, kHeads>;
  // Element i is for `head(i)` at `position(i % 4)`.
  using Scores = Vector<Number, 4 * kLines>;

  int lane = threadIdx.x % kWarpSize, line = lane / 4, pair = lane % 4;
  Vector<Number, kLines> peaks = Vector<Number, kLines>::from([](int) { return -infinity<Number>(); }), weights = {};
  Vector<T> held[kSize / 16] = {};
  Sum sums[kSize / 16][8] = {};  // Those of heads past `kHeads` are never read, so they are not computed.

  __device__ __forceinline__ int head(int i) const { return line + i / 4 * 8; }
  __device__ __forceinline__ int position(int c) const { return Core::sum(lane, Core::index(0, c)).col; }

  // The operand in 16 columns from `col`. With eight heads, its second eight rows repeat the first.
  template <int kRows>
  __device__ __forceinline__ Vector<T> fragment(Rows<T, kSize, kRows>& rows, int col) const {
    const Place own = Core::line(lane, false);
    return Core::load_matrices(rows.at(own.row % kRows, own.col, col), false);
  }

  __device__ __forceinline__ Scores multiply_keys(Queries& queries, Tile<T, kSize>& tile, bool is_first) {
    if constexpr (kHoldsQueries) {
#pragma unroll
      for (int i = 0; i < kSize / 16; ++i) {
        if (is_first) held[i] = fragment(queries, 16 * i);
      }
    }
    Sum products[2][8] = {};  // Two, so that each instruction need not wait for the one before.
    // Any further, and the largest size spills.
    [[maybe_unused]] constexpr int kUnrolled = kIsNarrow || kSize < 256 ? 16 : 4;
#pragma unroll kUnrolled
    for (int col = 0; col < kSize; col += Core::kDepth) {
      Sum(&product)[8] = products[col / Core::kDepth % 2];
      if constexpr (kIsNarrow) {
        Core::multiply(product, kHoldsQueries ? held[col / 16] : fragment(queries, col), fragment(tile, col));
      } else {
        const auto term = [&](auto& rows, int i) { return *rows.at(line + i % 2 * 8, pair, col + i / 2 * 4); };
        Core::multiply(product, Core::Left::from([&](int i) { return i % 2 ? 0 : term(queries, i); }),
                       Core::Right::from([&](int i) { return term(tile, i); }));
      }
    }
    return Scores::from([&](int i) {
      const int index = Core::index(i / 4, i % 4);
      return static_cast<Number>(products[0][index] + products[1][index]);
    });
  }

  // Write a tile's scores to `heads` rows from `to`, through `staged`, so that neighbouring lanes write neighbours.
  __device__ __forceinline__ void write_scores(Scores scores, float* staged, Strided<float> to, int heads,
                                               int positions) const {
#pragma unroll
    for (int i = 0; i < Scores::kWidth; ++i) staged[head(i) * kTile + position(i % 4)] = scores[i];
    sync_warp();
    const int count = lane % kTile < positions ? heads - lane / kTile : 0;
    const auto own = Vector<float, kHeads / 2>::from([&](int i) { return staged[i * kWarpSize + lane]; });
    float* address = to.at(0, lane / kTile, lane % kTile);
#pragma unroll
    for (int i = 0; i < kHeads / 2; ++i, address += 2 * to.head_stride) {
      if (2 * i < count) *address = own[i];
    }
  }

  // Take in a tile's scores, and give their weights. A peak here is only what the weights are relative to. Raising it
  // is slow, so it is raised further than it must be.
  __device__ __forceinline__ Scores weigh(Scores scores) {
    // With this headroom, no score is so large that rounding its peak takes its weight past the ceiling.
    constexpr Number kCeiling = Weights<T>::kCeiling, kHeadroom = 3.5;
    const auto largest = Vector<Number, kLines>::from([&](int r) {
      return fmax(fmax(scores[4 * r], scores[4 * r + 1]), fmax(scores[4 * r + 2], scores[4 * r + 3]));
    });
    if (warp_any(largest[0] - peaks[0] > kCeiling || largest[kLines - 1] - peaks[kLines - 1] > kCeiling)) {
#pragma unroll
      for (int r = 0; r < kLines; ++r) {
        raise_peak(r, fmax(peaks[r], warp_reduce(largest[r], Peak(), 4) + (kHeadroom - kCeiling)));
      }
    }
    const Scores made = Scores::from([&](int i) {
      const Number exponent = scores[i] - Partial<T>::origin(peaks[i / 4]);
      return kIsNarrow ? __expf(exponent) : exp(exponent);
    });
#pragma unroll
    for (int i = 0; i < Scores::kWidth; ++i) weights.words[i / 4] += made[i];
    return made;
  }

  __device__ __forceinline__ void raise_peak(int r, Number peak) {
    const Number decay = exp(peaks[r] - Partial<T>::origin(peak));
    peaks.words[r] = peak;
    weights.words[r] *= decay;
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      const Sum theirs = shuffle(decay, 4 * (2 * pair + side));
#pragma unroll
      for (int i = 0; i < kSize / 8; ++i) sums[i / 2][Core::index(i % 2, 2 * r + side)] *= theirs;
    }
  }

  __device__ __forceinline__ void add_values(Scores rest, Tile<T, kSize>& tile) {
    if constexpr (kIsNarrow) {
      Vector<T> pieces[Weights<T>::kPieces];
#pragma unroll
      for (int p = 0; p < Weights<T>::kPieces; ++p) {
        const Scores piece = Scores::from([&](int i) {
          constexpr int kBits = Weights<T>::kFractionBits;
          const float less = rest[i] * (1 - 1.0f / (1 << kBits));
          return p + 1 < Weights<T>::kPieces ? bit_cast<float>(bit_cast<uint32>(less) & ~0u << (23 - kBits)) : rest[i];
        });
        // The operand's order is that of the sums, in which the two heads take turns by twos.
        pieces[p] =
            Vector<T>::from([&](int i) { return narrow<T>(piece[Core::index(i / 4, i % 4) % Scores::kWidth]); });
        rest = Scores::from([&](int i) { return rest[i] - piece[i]; });
      }
      const Place own = Core::line(lane, true);
#pragma unroll
      for (int i = 0; i < kSize / 16; ++i) {
        const Vector<T> elements = Core::load_matrices(tile.at(kTile + own.col, own.row, 16 * i), true);
#pragma unroll
        for (const Vector<T>& piece : pieces) Core::multiply(sums[i], elements, piece);
      }
    } else {
#pragma unroll
      for (int c = 0; c < 4; c += 2) {
#pragma unroll
        for (int i = 0; i < kSize / 16; ++i) {
          const auto value = [&](int e) { return *tile.at(kTile + position(c + e / 2), line, 16 * i + e % 2 * 8); };
          Core::multiply(sums[i], Core::Left::from(value), {{rest[c], 0, rest[c + 1], 0}});
        }
      }
    }
  }

  // Leave the warp's `heads` results in `records`, which are `1 + quads` apart.
  __device__ __forceinline__ void write_records(Quad<T>* records, int heads, int quads) const {
#pragma unroll
    for (int r = 0; r < kLines; ++r) {
      const Number weight = warp_reduce(weights[r], pk::Sum(), 4);
      if (pair == 0 && line + 8 * r < heads) records[(line + 8 * r) * (1 + quads)] = {{peaks[r], weight}};
    }
#pragma unroll
    for (int c = 0; c < 2 * kLines; ++c) {
      const int own_head = position(c);  // The second product has heads where the first has positions.
      if (own_head >= heads) continue;
      Number* elements = reinterpret_cast<Number*>(records + own_head * (1 + quads) + 1) + line;
#pragma unroll
      for (int i = 0; i < kSize / 8; ++i) {
        if (8 * i + line < quads * kQuad) elements[8 * i] = sums[i / 2][Core::index(i % 2, c)];
      }
    }
  }
};

}  // namespace pk::attention

#endif  // KERNELS_DETAIL_ATTENTION_GROUP_CUH_
