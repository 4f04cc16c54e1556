#include "detail/product_epilogue.cuh"
#include "detail/product_loader.cuh"

namespace product = pk::product;

/// Write or add `a` times the transpose of `b`, for each matrix of a batch.
///
/// @tparam Tiles The element type, and the shapes of a block's and a warp's tile.
template <typename Tiles, bool kTransposesA, bool kTransposesB, pk::Mode kMode = pk::Mode::kWrite>
__global__ void PK_LAUNCH_BOUNDS(Tiles::kThreads, Tiles::kBlocks)
    gemm(const product::Schedule schedule, const PK_GRID_CONSTANT product::OperandFor<Tiles> a,
         const PK_GRID_CONSTANT product::OperandFor<Tiles> b, const PK_GRID_CONSTANT product::OutputFor<Tiles> out) {
  product::run<Tiles>(schedule, product::LoaderFor<Tiles, kTransposesA, kTransposesB>(schedule, a, b),
                      product::Writer<Tiles, kMode>(schedule, out));
}
