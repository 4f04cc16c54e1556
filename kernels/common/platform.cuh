// What differs between NVIDIA, AMD and the emulator. No standard header is used: the run-time compilers lack them.

#ifndef KERNELS_COMMON_PLATFORM_CUH_
#define KERNELS_COMMON_PLATFORM_CUH_

#if defined(PK_EMULATOR)
#define PK_WARP_SIZE PK_EMULATOR_WARP_SIZE
#elif defined(__HIPCC_RTC__) || defined(__HIP__)
#define PK_ROCM 1
#if defined(__GFX9__)
#define PK_WARP_SIZE 64
#else
#define PK_WARP_SIZE 32
#endif
#else
#define PK_CUDA 1
#define PK_WARP_SIZE 32
#endif

/// `__launch_bounds__` that keeps registers low enough for `blocks` to share an NVIDIA multiprocessor.
/// HIP gives the second argument another meaning, so there it is left out.
#if defined(PK_CUDA)
#define PK_LAUNCH_BOUNDS(threads, blocks) __launch_bounds__(threads, blocks)
#else
#define PK_LAUNCH_BOUNDS(threads, blocks) __launch_bounds__(threads)
#endif

namespace pk {

using uint8 = unsigned char;        ///< An 8-bit unsigned integer.
using uint16 = unsigned short;      ///< A 16-bit unsigned integer. NOLINT(runtime/int)
using uint32 = unsigned;            ///< A 32-bit unsigned integer.
using uint64 = unsigned long long;  ///< A 64-bit unsigned integer. NOLINT(runtime/int)
using int64 = long long;            ///< A 64-bit integer, for sizes and offsets. NOLINT(runtime/int)

/// Threads in a warp: 64 on AMD's gfx9 family, else 32.
constexpr int kWarpSize = PK_WARP_SIZE;

namespace detail {
constexpr uint64 kAllLanes = ~0ull >> (64 - kWarpSize);
}  // namespace detail

/// `word` as lane `lane` of the warp holds it. Every lane must call this.
__device__ __forceinline__ uint32 shuffle_word(uint32 word, int lane) {
#if defined(PK_ROCM)
  return __shfl(word, lane);
#else
  return __shfl_sync(detail::kAllLanes, word, lane);
#endif
}

namespace detail {
// This warp's number in a one-dimensional block. The shuffle shows the compiler that the lanes agree, so that it keeps
// what follows from it in the warp's own registers, and makes no second copy of a loop for divergence.
__device__ __forceinline__ int uniform_warp() { return shuffle_word(threadIdx.x / kWarpSize, 0); }
}  // namespace detail

/// Whether `condition` holds in any lane of the warp. Every lane must call this.
__device__ __forceinline__ bool warp_any(bool condition) {
#if defined(PK_ROCM)
  return __any(condition);
#else
  return __any_sync(detail::kAllLanes, condition);
#endif
}

/// Wait for the warp's other lanes, and see what they wrote.
__device__ __forceinline__ void sync_warp() {
#if defined(PK_ROCM)
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
#else
  __syncwarp();
#endif
}

/// A kernel that is launched with `starts_early` calls this before it touches memory.
__device__ __forceinline__ void wait_for_earlier_kernels() {
#if defined(PK_CUDA) && __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

/// Hide where `word` came from, so that the compiler keeps it rather than wider values derived from it.
__device__ __forceinline__ void make_opaque([[maybe_unused]] uint32& word) {
#if defined(PK_CUDA)
  asm volatile("" : "+r"(word));
#elif defined(PK_ROCM)
  asm volatile("" : "+v"(word));
#endif
}

/// The block's dynamic shared memory, aligned to 16 bytes.
template <typename T>
__device__ __forceinline__ T* dynamic_shared() {
  extern __shared__ __attribute__((aligned(16))) uint8 pk_dynamic_shared[];
  return reinterpret_cast<T*>(pk_dynamic_shared);
}

}  // namespace pk

#endif  // KERNELS_COMMON_PLATFORM_CUH_
