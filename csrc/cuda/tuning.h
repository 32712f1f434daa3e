// Choices that only timing on a card can settle. Set them when building, as in CUDAFLAGS=-DSURFEL_TILE_BLOCKS=4.
#pragma once

// A block is 32 pixels, this many across.
#ifndef SURFEL_BLOCK_WIDTH
#define SURFEL_BLOCK_WIDTH 8
#endif

// A tile is this many blocks, one above the other: 1 to 7.
#ifndef SURFEL_TILE_BLOCKS
#define SURFEL_TILE_BLOCKS 2
#endif

// How many warps of each kernel should fit on a multiprocessor at once, which limits its registers. 0 sets no limit.
#ifndef SURFEL_BLEND_WARPS
#define SURFEL_BLEND_WARPS 32
#endif
#ifndef SURFEL_UNBLEND_WARPS
#define SURFEL_UNBLEND_WARPS 20
#endif
#ifndef SURFEL_PROJECT_BACKWARD_WARPS
#define SURFEL_PROJECT_BACKWARD_WARPS 16
#endif

// Each warp is a block of its own, and some cards hold few blocks.
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
#define SURFEL_MOST_BLOCKS 32
#else
#define SURFEL_MOST_BLOCKS 16
#endif
#define SURFEL_WARP_KERNEL(warps) __launch_bounds__(32, (warps) <= SURFEL_MOST_BLOCKS ? (warps) : SURFEL_MOST_BLOCKS)
