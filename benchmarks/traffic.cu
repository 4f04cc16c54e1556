// The memory traffic of attention, with none of its arithmetic.

#include "common/streaming.cuh"

/// Each block of 256 threads reads 32 KB of `cache` and writes `count` scores. After `swept` blocks, L2 evicts the
/// cache first.
__global__ void move_bytes(const void* cache, float* scores, int count, int swept) {
  constexpr int kThreads = 256, kLoads = 8, kWidth = pk::kVectorWidth<float>;
  const pk::int64 block = blockIdx.x;
  const float* own = static_cast<const float*>(cache) + (block * kLoads * kThreads + threadIdx.x) * kWidth;
  const auto eviction = pk::Eviction::first_if(block >= swept);
  float sum = 0;
#pragma unroll
  for (int i = 0; i < kLoads; ++i) {
    const pk::Vector<float> read = pk::load_once(own + i * kThreads * kWidth, eviction);
    sum += read[0] + read[1] + read[2] + read[3];
  }
  for (int i = threadIdx.x; i < count; i += kThreads) scores[block * count + i] = sum;
}
