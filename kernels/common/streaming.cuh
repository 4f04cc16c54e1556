// Hints to the caches, for data that is used once.

#ifndef KERNELS_COMMON_STREAMING_CUH_
#define KERNELS_COMMON_STREAMING_CUH_

#include "common/async_copy.cuh"

namespace pk {

/// How soon the L2 cache gives up what a load brings in. NVIDIA GPUs heed it from sm_80. A warp's lanes must agree.
struct Eviction {
  uint64 policy;  ///< The hardware's encoding.

  /// Before anything else that the cache holds, or in its turn.
  __device__ __forceinline__ static Eviction first_if([[maybe_unused]] bool is_first) {
#if defined(PK_ASYNC_COPY)
    uint64 in_turn;
    asm("createpolicy.fractional.L2::evict_normal.b64 %0;" : "=l"(in_turn));
    return {is_first ? detail::evict_first() : in_turn};
#else
    return {};
#endif
  }
};

/// 16 aligned bytes of global memory. On NVIDIA GPUs the caches evict them first, and so keep what else they hold.
template <typename T>
__device__ __forceinline__ Vector<T> load_once(const T* address) {
#if defined(PK_CUDA)
  return bit_cast<Vector<T>>(__ldcs(reinterpret_cast<const uint4*>(address)));
#else
  return load<kVectorWidth<T>>(address);
#endif
}

/// The same, with a choice of how soon they leave the L2 cache.
template <typename T>
__device__ __forceinline__ Vector<T> load_once(const T* address, [[maybe_unused]] Eviction eviction) {
#if defined(PK_ASYNC_COPY)
  uint4 words;
  asm volatile("ld.global.L1::evict_first.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
               : "=r"(words.x), "=r"(words.y), "=r"(words.z), "=r"(words.w)
               : "l"(address), "l"(eviction.policy)
               : "memory");
  return bit_cast<Vector<T>>(words);
#else
  return load_once(address);
#endif
}

/// `copy_async` of 16 bytes, or of zeros if `is_read` is false, with `load_once`'s hint.
template <typename T>
__device__ __forceinline__ void copy_once_async(T* to, const T* from, bool is_read,
                                                [[maybe_unused]] Eviction eviction = Eviction::first_if(true)) {
#if defined(PK_ASYNC_COPY)
  asm volatile("cp.async.cg.shared.global.L2::cache_hint [%0], [%1], 16, %2, %3;" ::"r"(detail::shared_address(to)),
               "l"(from), "r"(is_read ? kVectorBytes : 0), "l"(eviction.policy)
               : "memory");
#else
  copy_async(to, from, is_read ? kVectorWidth<T> : 0);
#endif
}

/// Start fetching the 128 bytes of global memory around `address` into the L2 cache. Only NVIDIA GPUs do.
__device__ __forceinline__ void prefetch([[maybe_unused]] const void* address) {
#if defined(PK_CUDA)
  asm volatile("prefetch.global.L2 [%0];" : : "l"(__cvta_generic_to_global(address)));
#endif
}

}  // namespace pk

#endif  // KERNELS_COMMON_STREAMING_CUH_
