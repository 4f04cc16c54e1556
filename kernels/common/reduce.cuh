// Reductions over a warp or a block. Their order is fixed, so they give the same bits on every run.

#ifndef KERNELS_COMMON_REDUCE_CUH_
#define KERNELS_COMMON_REDUCE_CUH_

#include "common/vector.cuh"

namespace pk {

/// Adds numbers, or vectors element by element.
struct Sum {
  /// `a + b`.
  template <typename T>
  __device__ __forceinline__ T operator()(T a, T b) const {
    return a + b;
  }
  /// `a + b` for each element.
  template <typename T, int kSize>
  __device__ __forceinline__ Vector<T, kSize> operator()(Vector<T, kSize> a, Vector<T, kSize> b) const {
    return Vector<T, kSize>::from([&](int i) { return a[i] + b[i]; });
  }
};

/// Takes the larger number. For floats it is `maximum`, which keeps NaN.
struct Max {
  /// The larger integer.
  template <typename T>
  __device__ __forceinline__ T operator()(T a, T b) const {
    return a > b ? a : b;
  }
  /// The larger float.
  __device__ __forceinline__ float operator()(float a, float b) const { return maximum(a, b); }
  /// The larger double.
  __device__ __forceinline__ double operator()(double a, double b) const { return maximum(a, b); }
};

/// This thread's number within its block, which is what decides its warp.
__device__ __forceinline__ int thread_rank() {
  return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

/// The number of threads in the block.
__device__ __forceinline__ int block_threads() { return blockDim.x * blockDim.y * blockDim.z; }

/// `value` as lane `lane` of the warp holds it. `T` is a multiple of 4 bytes. Every lane must call this.
template <typename T>
__device__ __forceinline__ T shuffle(T value, int lane) {
  static_assert(sizeof(T) % sizeof(uint32) == 0);
  struct Words {
    uint32 each[sizeof(T) / sizeof(uint32)];
  } words = bit_cast<Words>(value);
#pragma unroll
  for (uint32& word : words.each) word = shuffle_word(word, lane);
  return bit_cast<T>(words);
}

/// Combine `value` over each group of `lanes` neighbouring lanes, a power of two. All of them get the result.
/// Every lane of the warp must call this, and `combine` must be commutative.
template <typename T, typename Combine>
__device__ __forceinline__ T warp_reduce(T value, Combine combine, int lanes = kWarpSize) {
  const int lane = thread_rank() % kWarpSize;
  // No #pragma unroll: both compilers unroll this unasked, and hipRTC can warn that it could not obey one.
  for (int distance = kWarpSize / 2; distance > 0; distance /= 2) {
    if (distance < lanes) value = combine(value, shuffle(value, lane ^ distance));
  }
  return value;
}

/// Combine `value` over each group of `threads` neighbouring threads. All of them get the result.
/// `threads` is a multiple of the warp size, or a power of two below it. Every thread of the block must call this.
template <typename T, typename Combine>
__device__ __forceinline__ T block_reduce(T value, Combine combine, int threads = block_threads()) {
  __shared__ T of_warp[1024 / kWarpSize];
  value = warp_reduce(value, combine, threads);
  if (threads <= kWarpSize) return value;
  const int rank = thread_rank(), lane = rank % kWarpSize, warps = threads / kWarpSize;
  if (lane == 0) of_warp[rank / kWarpSize] = value;
  __syncthreads();
  const int first_warp =
      threads == blockDim.x ? (threadIdx.z * blockDim.y + threadIdx.y) * warps : rank / threads * warps;
  value = of_warp[first_warp + (lane < warps ? lane : 0)];
  __syncthreads();  // The next call writes of_warp again.
  for (int distance = 1; distance < warps; distance *= 2) {
    const T other = shuffle(value, lane ^ distance);
    if ((lane ^ distance) < warps) value = combine(value, other);
  }
  return shuffle(value, 0);
}

}  // namespace pk

#endif  // KERNELS_COMMON_REDUCE_CUH_
