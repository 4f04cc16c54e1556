// Sums over a cluster: the neighbouring blocks that `pk.launch(..., cluster=n)` runs together, from sm_90 on.

#ifndef KERNELS_COMMON_CLUSTER_CUH_
#define KERNELS_COMMON_CLUSTER_CUH_

#include "common/byte_barrier.cuh"
#include "common/reduce.cuh"

#if defined(PK_CUDA) && __CUDA_ARCH__ >= 900
#define PK_CLUSTERS 1
#else
#define PK_CLUSTERS 0
#endif

namespace pk {

/// Whether the target has clusters. The emulator has none.
[[maybe_unused]] constexpr bool kHasClusters = PK_CLUSTERS;

/// Adds up a value from each block of a cluster, for each `threadIdx.y`. A block outside a cluster is one by itself.
///
/// A kernel makes one, with all its threads. In a cluster, `blockDim.x` is a multiple of the warp size, and
/// `blockDim.y` is at most `kGroups`. `T` is a multiple of 8 bytes.
template <typename T, int kGroups = 1>
class ClusterSum {
 public:
#if PK_CLUSTERS
  __device__ __forceinline__ ClusterSum() {
    if (blocks() == 1) return;
    if (thread_rank() == 0) {
      // Two instructions, not one in two threads: compute-sanitizer tracks as many barriers as the compiler counts.
      inbox(0).arrived.open();
      inbox(1).arrived.open();
    }
    asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory");
  }

  // The blocks post their values to each other. The cluster's own barrier would wait for the threads' global stores.
  __device__ __forceinline__ T operator()(T value) {
    if (blocks() == 1) return value;
    if (round_ == 0) asm volatile("barrier.cluster.wait;" ::: "memory");
    // Two inboxes are enough: no block starts a round before all have posted the last, and so read the one before.
    Inbox& own = inbox(round_ % 2);
    const uint32 arrived = detail::shared_address(&own.arrived);
    if (thread_rank() == 0) own.arrived.expect(blocks() * blockDim.y * sizeof(T));
    if (threadIdx.x < blocks())
      post(value, detail::shared_address(&own.values[threadIdx.y][rank()]), arrived, threadIdx.x);
    own.arrived.template wait<true>(round_ / 2 % 2);
    round_ = round_ % 4 + 1;
    const uint32 block = threadIdx.x % kMaxBlocks;
    return warp_reduce(block < blocks() ? own.values[threadIdx.y][block] : T{}, Sum(), kMaxBlocks);
  }

 private:
  static constexpr int kMaxBlocks = 16;

  struct Inbox {
    T values[kGroups][kMaxBlocks];
    detail::ByteBarrier arrived;
  };

  __device__ __forceinline__ static Inbox& inbox(int which) {
    __shared__ Inbox inboxes[2];
    return inboxes[which];
  }

  __device__ __forceinline__ static uint32 blocks() { return __clusterSizeInBlocks(); }
  __device__ __forceinline__ static uint32 rank() { return __clusterRelativeBlockRank(); }

  // `slot` and `barrier` are this block's addresses for what `block` has in the same places.
  __device__ __forceinline__ static void post(T value, uint32 slot, uint32 barrier, uint32 block) {
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(slot) : "r"(block));
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(barrier) : "r"(block));
    const auto words = bit_cast<Vector<uint64, sizeof(T) / 8>>(value);
#pragma unroll
    for (int i = 0; i < words.kWidth; ++i) {
      asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.b64 [%0], %1, [%2];"
                   :
                   : "r"(slot + 8 * i), "l"(words[i]), "r"(barrier)
                   : "memory");
    }
  }

  uint32 round_ = 0;  // Then 1 to 4, over and over.
#else
  /// The sum, with the same bits in every block. Every thread of the cluster calls this with the result of a
  /// `block_reduce` along x.
  __device__ __forceinline__ T operator()(T value) const { return value; }
#endif
};

}  // namespace pk

#endif  // KERNELS_COMMON_CLUSTER_CUH_
