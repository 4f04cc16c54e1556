// An mbarrier in shared memory, from sm_90 on. Each of its phases ends when the bytes announced for it have arrived.

#ifndef KERNELS_COMMON_BYTE_BARRIER_CUH_
#define KERNELS_COMMON_BYTE_BARRIER_CUH_

#include "common/async_copy.cuh"

#if defined(PK_CUDA) && __CUDA_ARCH__ >= 900
namespace pk::detail {

struct ByteBarrier {
  uint64 state;

  // Other threads, of the whole cluster, can use it after a barrier that follows.
  __device__ __forceinline__ void open() {
    asm volatile(
        "mbarrier.init.shared::cta.b64 [%0], 1; fence.mbarrier_init.release.cluster;" ::"r"(shared_address(this))
        : "memory");
  }

  // One thread announces each phase's bytes.
  __device__ __forceinline__ void expect(uint32 bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)), "r"(bytes)
                 : "memory");
  }

  // Wait for the latest phase, whose number is odd or even. `kFromThreads` if other blocks' threads sent the bytes.
  template <bool kFromThreads>
  __device__ __forceinline__ void wait(uint32 parity) const {
#define PK_WAIT(order)                                                                       \
  asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity" order                       \
               ".shared::cta.b64 p, [%0], %1; @!p bra again; }" ::"r"(shared_address(this)), \
               "r"(parity)                                                                   \
               : "memory")
    if constexpr (kFromThreads) PK_WAIT(".acquire.cluster");
    if constexpr (!kFromThreads) PK_WAIT("");
#undef PK_WAIT
  }
};

}  // namespace pk::detail
#endif

#endif  // KERNELS_COMMON_BYTE_BARRIER_CUH_
