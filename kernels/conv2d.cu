// A convolution is a matrix product whose rows are the output's pixels and whose columns are the filters. The sum runs
// over each tap's channels, padded with zeros to whole vectors. The loader gathers the rows straight from the images.

#include "common/reduce.cuh"
#include "detail/product_box_loader.cuh"
#include "detail/product_epilogue.cuh"
#include "detail/product_loader.cuh"

namespace product = pk::product;

/// Images, or filters. A pixel's channels are contiguous.
template <typename T>
struct Images {
  const T* data;          ///< The first pixel.
  pk::int64 stride;       ///< Elements between images.
  pk::int64 down_stride;  ///< Elements between rows.
  pk::int64 side_stride;  ///< Elements between columns.
};

/// How a filter moves along one axis.
struct WindowAxis {
  pk::Divisor<pk::uint64> outputs;  ///< The output's length.
  pk::Divisor<> taps;               ///< The filter's length.
  pk::uint32 length;                ///< The image's length.
  pk::uint32 stride;                ///< Between outputs.
  pk::uint32 padding;               ///< Zeros before the image.
  pk::uint32 dilation;              ///< Between taps.

  /// Take this axis off the number of an output pixel, and give where that pixel's window starts along it.
  __device__ __forceinline__ int take_start(pk::uint64& pixel) const {
    return outputs.divide(pixel) * stride - padding;
  }
};

/// The geometry of a convolution.
struct Window {
  WindowAxis down;        ///< The height.
  WindowAxis side;        ///< The width.
  pk::Divisor<> vectors;  ///< In a pixel.
  pk::uint32 last_count;  ///< Channels in a pixel's last vector.
};

/// One thread's share of both tiles: the same vector of every few rows.
///
/// @tparam kWidth Channels in a vector. If that is 16 bytes, each pixel starts on such a boundary. If it is less, the
/// channels are read one by one, from anywhere.
template <typename Tiles, int kWidth, typename T = typename Tiles::Element>
class WindowLoader {
  static constexpr int kRowVectors = Tiles::kDepth / kWidth;
  static constexpr int kRowsApart = Tiles::kThreads / kRowVectors, kPixels = Tiles::kRows / kRowsApart;
  static_assert(kPixels <= kRowVectors);

 public:
  static constexpr bool kTransposesA = false;       ///< Channels are contiguous in the images.
  static constexpr bool kTransposesB = false;       ///< And in the filters.
  static constexpr bool kTeamsLoadOwnRows = false;  ///< The whole block shares out both tiles.

  /// It keeps a reference to `schedule`.
  __device__ __forceinline__ WindowLoader(const product::Schedule& schedule, const Images<T>& x, const Images<T>& w,
                                          const Window& window)
      : schedule_(schedule),
        x_(pk::detail::per_lane(x)),
        w_(pk::detail::per_lane(w)),
        window_(pk::detail::per_lane(window)) {}

  /// Find each row's window. The lanes that share those rows find one each.
  __device__ __forceinline__ void seek(const product::Job& job) {
    const int lane = threadIdx.x % pk::kWarpSize;
    const pk::int64 row = job.row + own_row() + lane % kPixels * kRowsApart;
    pk::uint64 image = row < schedule_.m ? row : 0;  // Rows past the end are never written.
    const int left = window_.side.take_start(image), top = window_.down.take_start(image);
    const pk::int64 corner = static_cast<pk::int64>(image) * x_.stride + top * x_.down_stride + left * x_.side_stride;
    const Pixel found = {corner, static_cast<pk::uint32>(top), static_cast<pk::uint32>(left)};
#pragma unroll
    for (int i = 0; i < kPixels; ++i) pixels_[i] = pk::shuffle(found, lane / kRowVectors * kRowVectors + i);
    filter_ = w_.data + (job.col + own_row()) * w_.stride;
    filters_left_ = product::up_to(schedule_.n - job.col - own_row(), Tiles::kCols);
  }

  /// Start the copies of one step.
  __device__ __forceinline__ void load(int stage, pk::uint32 step, bool loads_b) const {
    const int own_vector = threadIdx.x % kRowVectors;
    pk::uint32 r = step * kRowVectors + own_vector;
    const pk::uint32 vector = window_.vectors.divide(r), s = window_.side.taps.divide(r);
    const int count = r >= window_.down.taps.value          ? 0
                      : vector + 1 == window_.vectors.value ? window_.last_count
                                                            : kWidth;
    const pk::uint32 down = r * window_.down.dilation, side = s * window_.side.dilation;
    const pk::int64 channel = static_cast<pk::int64>(vector) * kWidth;
    const T* tap = x_.data + (down * x_.down_stride + side * x_.side_stride + channel);
    fill<kPixels>(Tiles::a(stage), [&](int i) -> Run {
      const Pixel& pixel = pixels_[i];
      const bool is_inside = pixel.top + down < window_.down.length && pixel.left + side < window_.side.length;
      return {tap + pixel.corner, is_inside ? count : 0};
    });
    if (!loads_b) return;
    const T* weights = filter_ + r * w_.down_stride + s * w_.side_stride + channel;
    fill<Tiles::kCols / kRowsApart>(Tiles::b(stage), [&](int i) -> Run {
      return {weights + i * kRowsApart * w_.stride, i * kRowsApart < filters_left_ ? count : 0};
    });
  }

 private:
  struct Pixel {  // A window that starts in the padding has a coordinate that wraps around.
    pk::int64 corner;
    pk::uint32 top, left;
  };
  struct Run {
    const T* from;
    int count;
  };

  __device__ __forceinline__ static int own_row() { return threadIdx.x / kRowVectors; }

  // Fill this thread's vector in each of its `kCount` rows from `run_of(i)`, then zeros.
  template <int kCount, typename RunOf>
  __device__ __forceinline__ static void fill(pk::SharedTile<T> tile, RunOf run_of) {
    const pk::uint32 start = tile.offset({own_row(), static_cast<int>(threadIdx.x % kRowVectors * kWidth)});
    [[maybe_unused]] pk::Vector<T, kWidth> values[kCount];  // All are on their way before the first is stored.
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const Run run = run_of(i);
      if constexpr (kWidth == pk::kVectorWidth<T>) {
        pk::copy_async(tile.at(start, {i * kRowsApart, 0}), run.from, run.count);
      } else {
        values[i] = pk::load_partial<kWidth>(run.from, run.count);
      }
    }
    if constexpr (kWidth < pk::kVectorWidth<T>) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) pk::store(tile.at(start, {i * kRowsApart, 0}), values[i]);
    }
  }

  const product::Schedule& schedule_;
  const Images<T> x_, w_;
  const Window window_;
  Pixel pixels_[kPixels] = {};
  const T* filter_ = nullptr;
  int filters_left_ = 0;
};

/// The same rows through the copy engine, for channels that fill whole lines. There a vector is a line.
template <typename T>
class WindowBoxes {
 public:
  static constexpr bool kTransposes = false;  ///< Channels are contiguous.

  /// Both are the kernel's own parameters.
  __device__ __forceinline__ WindowBoxes(const pk::detail::BoxMap& x, const Window& window) : x_(x), window_(window) {}

  /// Find the first row's window.
  __device__ __forceinline__ void seek(const product::Job&, pk::uint64 row) {
    left_ = window_.side.take_start(row);
    top_ = window_.down.take_start(row);
    image_ = row;
  }

  /// Start the copy of one step.
  __device__ __forceinline__ void load(pk::detail::Deliveries& deliveries, pk::SharedTile<T> tile,
                                       pk::uint32 step) const {
    pk::uint32 r = step, vector = window_.vectors.divide(r);
    const pk::uint32 s = window_.side.taps.divide(r);
    // A share can run past the last tap, where the filters read as zeros. So must the images, which may hold a NaN.
    if (r >= window_.down.taps.value) r = 0, vector = window_.vectors.value;
    const int corner[4] = {static_cast<int>(vector * tile.kDepth), left_, top_, image_};
    deliveries.copy_pixels<T>(tile.bytes, x_, corner, s * window_.side.dilation, r * window_.down.dilation);
  }

 private:
  const pk::detail::BoxMap& x_;
  const Window& window_;
  int left_ = 0, top_ = 0, image_ = 0;
};

/// Cross-correlate the images `x` with the filters `w`.
///
/// @tparam Tiles The element type, and the shapes of a block's and a warp's tile.
/// @tparam kWidth The channels in a vector.
template <typename Tiles, int kWidth, typename T = typename Tiles::Element>
__global__ void PK_LAUNCH_BOUNDS(Tiles::kThreads, Tiles::kBlocks)
    conv2d(const product::Schedule schedule,
           const PK_GRID_CONSTANT pk::If<Tiles::kByEngine, pk::detail::BoxMap, Images<T>> x,
           const PK_GRID_CONSTANT pk::If<Tiles::kByEngine, product::MappedOperand, Images<T>> w, const Window window,
           const PK_GRID_CONSTANT product::OutputFor<Tiles> out) {
  using Loader =
      pk::If<Tiles::kByEngine, product::BoxLoader<Tiles, WindowBoxes<T>, false>, WindowLoader<Tiles, kWidth>>;
  product::run<Tiles>(schedule, Loader(schedule, x, w, window), product::Writer<Tiles>(schedule, out));
}

/// Filters of one tap that visit every pixel have no window: `x` and `w` are plain matrices.
template <typename Tiles, bool kTransposesX, bool kTransposesW>
__global__ void PK_LAUNCH_BOUNDS(Tiles::kThreads, Tiles::kBlocks)
    conv2d_pointwise(const product::Schedule schedule, const PK_GRID_CONSTANT product::OperandFor<Tiles> x,
                     const PK_GRID_CONSTANT product::OperandFor<Tiles> w,
                     const PK_GRID_CONSTANT product::OutputFor<Tiles> out) {
  product::run<Tiles>(schedule, product::LoaderFor<Tiles, kTransposesX, kTransposesW>(schedule, x, w),
                      product::Writer<Tiles>(schedule, out));
}
