// Sorts each lane of an array of packs on its own, by Batcher's networks, which need no shuffle.
#pragma once

#include "cpu/pack.h"
#include "math/merge_exchange.h"

namespace surfel {

constexpr int kSortBlock = kLanes == 16 ? 16 : 8;  // two blocks fill the registers

SURFEL_INLINE void put_in_order(Words& first, Words& second) {
  const Words a = first, b = second;
  first = a < b ? a : b;
  second = a < b ? b : a;
}

// Merges the sorted halves of every `stride`-th of `count` rows.
template <int count, int stride = 1, class Row>
SURFEL_INLINE void merge_halves(Row* rows) {
  if constexpr (2 * stride >= count) {
    put_in_order(rows[0], rows[stride]);
  } else {
    merge_halves<count, 2 * stride>(rows);
    merge_halves<count, 2 * stride>(rows + stride);
    SURFEL_UNROLL
    for (int row = stride; row + stride < count; row += 2 * stride) put_in_order(rows[row], rows[row + stride]);
  }
}

template <int count, class Row>
SURFEL_INLINE void sort_few(Row* rows) {
  if constexpr (count > 1) {
    sort_few<count / 2>(rows);
    sort_few<count / 2>(rows + count / 2);
    merge_halves<count>(rows);
  }
}

// A network also sorts sorted blocks, if each comparison merges two and splits them again.
template <class Row>
void sort_lanes(Row* rows, int blocks) {
  for (int block = 0; block < blocks; ++block) sort_few<kSortBlock>(rows + block * kSortBlock);
  for_each_round(blocks, [&](ExchangeRound round) {
    for (int pair = 0; round.high(pair) < blocks; ++pair) {
      Row *lower = rows + round.low(pair) * kSortBlock, *upper = rows + round.high(pair) * kSortBlock,
          both[2 * kSortBlock];
      SURFEL_UNROLL
      for (int row = 0; row < kSortBlock; ++row) both[row] = lower[row], both[kSortBlock + row] = upper[row];
      merge_halves<2 * kSortBlock>(both);
      SURFEL_UNROLL
      for (int row = 0; row < kSortBlock; ++row) lower[row] = both[row], upper[row] = both[kSortBlock + row];
    }
  });
}

}  // namespace surfel
