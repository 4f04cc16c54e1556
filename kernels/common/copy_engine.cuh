// NVIDIA's tensor copy engine, on sm_90: one thread has a box of an array copied to or from a `SharedTile`.
// On the emulator a copy is complete when it returns, and a wait that would never end traps.

#ifndef KERNELS_COMMON_COPY_ENGINE_CUH_
#define KERNELS_COMMON_COPY_ENGINE_CUH_

#include "common/byte_barrier.cuh"
#include "common/shared_tile.cuh"

/// Marks a kernel's parameter whose address the copy engine is given.
#if defined(PK_CUDA)
#define PK_GRID_CONSTANT __grid_constant__
#else
#define PK_GRID_CONSTANT
#endif

#if defined(PK_CUDA) && __CUDA_ARCH__ >= 900
#define PK_COPY_ENGINE 1
#endif

namespace pk::detail {

// An array of four axes, the contiguous one first, and the lines in a box of it. pykernels/runtime/arguments.py packs
// these fields. A GPU gets the driver's own encoding of them instead.
struct alignas(64) BoxMap {
  uint8* data;
  int64 lengths[4], stride_bytes[4], box_lines;
  // For images: how a box's lines walk along the width, and then the height. They turn `beyond` past the last pixel.
  struct {
    int start, beyond, step;
  } walks[2];

  // The emulator's engine. Calls `visit(in_tile, in_array, count)` for each 16 bytes of a box's line, of which `count`
  // elements are in the array. The swizzle is stated apart from `SharedTile`'s, so that a slip in either shows.
  template <typename T, typename Visit>
  __device__ __forceinline__ void for_line(uint8* tile, int line, const int (&place)[4], Visit visit) const {
    int64 offset = 0, left = lengths[0] - place[0];
    for (int axis = 0; axis < 4; ++axis) {
      offset += place[axis] * stride_bytes[axis];
      if (place[axis] < 0 || place[axis] >= lengths[axis]) left = 0;
    }
    for (int at = line * 128; at < (line + 1) * 128; at += 16, offset += 16, left -= kVectorWidth<T>) {
      const int count = left < kVectorWidth<T> ? left : kVectorWidth<T>;
      visit(reinterpret_cast<T*>(tile + (at ^ (at >> 3 & 0x70))), reinterpret_cast<T*>(data + offset), count);
    }
  }
};

// Whether this is the lane that speaks for the warp. Every lane must call this.
__device__ __forceinline__ bool is_elected() {
#if defined(PK_COPY_ENGINE)
  uint32 elected;
  asm volatile("{ .reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p; }" : "=r"(elected));
  return elected;
#else
  return threadIdx.x % kWarpSize == 0;
#endif
}

// A barrier for all the threads of a cluster. It orders no stores, so it does not wait for them.
__device__ __forceinline__ void meet_cluster() {
#if defined(PK_COPY_ENGINE)
  asm volatile("barrier.cluster.arrive.relaxed.aligned; barrier.cluster.wait.aligned;" ::: "memory");
#endif
}

// In shared memory, it counts the bytes of one delivery after another.
class alignas(8) Deliveries {
 public:
  // Other threads can wait for it after a barrier that follows.
  __device__ __forceinline__ void open() {
#if defined(PK_COPY_ENGINE)
    barrier_.open();
    fence_shared();
#else
    done_ = awaited_bytes_ = 0;
#endif
  }

  // Announce the next delivery, before its copies.
  __device__ __forceinline__ void expect(uint32 bytes) {
#if defined(PK_COPY_ENGINE)
    barrier_.expect(bytes);
#else
    awaited_bytes_ += bytes;
#endif
  }

  // Start to copy the box at `corner` to `to`, a multiple of 1024 bytes into `tile_memory()`. Past an edge it is zeros.
  // If `kToPair`, it comes to the same place in both blocks of the cluster, and counts in both.
  template <typename T, bool kToPair>
  __device__ __forceinline__ void copy_box(uint8* to, const BoxMap& map, const int (&corner)[4]) {
#if defined(PK_COPY_ENGINE)
#define PK_COPY_BOX(form, receivers)                                                                                 \
  asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.tile.mbarrier::complete_tx::bytes" form               \
               " [%0], [%1, {%2, %3, %4, %5}], [%6]" receivers ";" ::"r"(shared_address(to)),                        \
               "l"(&map), "r"(corner[0]), "r"(corner[1]), "r"(corner[2]), "r"(corner[3]), "r"(shared_address(this)), \
               "h"(uint16{3})                                                                                        \
               : "memory")
    if constexpr (kToPair) PK_COPY_BOX(".multicast::cluster", ", %7");
    if constexpr (!kToPair) PK_COPY_BOX("", "");
#undef PK_COPY_BOX
#else
    for (int line = 0; line < map.box_lines; ++line) {
      copy_line<T>(to, line, map, {corner[0], corner[1] + line, corner[2], corner[3]});
    }
#endif
  }

  // The same for a box of images, whose lines are the pixels from `corner` on, each moved `side` and `down`.
  template <typename T>
  __device__ __forceinline__ void copy_pixels(uint8* to, const BoxMap& map, const int (&corner)[4], uint16 side,
                                              uint16 down) {
#if defined(PK_COPY_ENGINE)
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8};" ::"r"(shared_address(to)),
        "l"(&map), "r"(corner[0]), "r"(corner[1]), "r"(corner[2]), "r"(corner[3]), "r"(shared_address(this)), "h"(side),
        "h"(down)
        : "memory");
#else
    int pixel[3] = {corner[1], corner[2], corner[3]};
    for (int line = 0; line < map.box_lines; ++line) {
      copy_line<T>(to, line, map, {corner[0], pixel[0] + side, pixel[1] + down, pixel[2]});
      int axis = 0;
      for (; axis < 2; pixel[axis] = map.walks[axis].start, ++axis) {
        if ((pixel[axis] += map.walks[axis].step) < map.lengths[axis + 1] + map.walks[axis].beyond) break;
      }
      if (axis == 2) ++pixel[2];
    }
#endif
  }

  // Wait for the latest delivery, whose number is odd or even.
  __device__ __forceinline__ void wait(uint32 parity) const {
#if defined(PK_COPY_ENGINE)
    barrier_.wait<false>(parity);
#elif defined(PK_EMULATOR)
    if (done_ % 2 == parity || awaited_bytes_) __trap();
#endif
  }

 private:
#if defined(PK_COPY_ENGINE)
  ByteBarrier barrier_;
#else
  template <typename T>
  __device__ __forceinline__ void copy_line(uint8* to, int line, const BoxMap& map, const int (&place)[4]) {
    map.for_line<T>(to, line, place, [](T* in_tile, T* in_array, int count) { copy_async(in_tile, in_array, count); });
    if ((awaited_bytes_ -= 128) == 0) ++done_;
  }

  uint32 done_, awaited_bytes_;
#endif
};

// Start to write the box at `corner` from `from`. What is past an edge is left out.
template <typename T>
__device__ __forceinline__ void write_box(const BoxMap& map, const int (&corner)[4], uint8* from) {
#if defined(PK_COPY_ENGINE)
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.tile.bulk_group.L2::cache_hint [%0, {%1, %2, %3, %4}], [%5], %6;"
      " cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(corner[0]), "r"(corner[1]), "r"(corner[2]), "r"(corner[3]), "r"(shared_address(from)), "l"(evict_first())
      : "memory");
#else
  for (int line = 0; line < map.box_lines; ++line) {
    map.for_line<T>(
        from, line, {corner[0], corner[1] + line, corner[2], corner[3]},
        [](T* in_tile, T* in_array, int count) { store_partial(in_array, load<kVectorWidth<T> >(in_tile), count); });
  }
#endif
}

// Wait until all but this thread's last `kPending` boxes have left shared memory.
template <int kPending>
__device__ __forceinline__ void wait_for_written_boxes() {
#if defined(PK_COPY_ENGINE)
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
#endif
}

}  // namespace pk::detail

#endif  // KERNELS_COMMON_COPY_ENGINE_CUH_
