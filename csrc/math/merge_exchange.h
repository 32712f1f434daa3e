// Batcher's merge exchange: a sorting network for any number of places. It compares fixed pairs, so it needs no branch,
// and takes n log² n comparisons whatever the order.
#pragma once

#include "math/lanes.h"

namespace surfel {

// Pairs that share no place. The round ends with the first whose `high` is past the last place.
struct ExchangeRound {
  int bit, own_bit, distance;  // each lower place has `own_bit` at `bit`

  SURFEL_INLINE int low(int pair) const { return (pair + (pair & -bit)) | own_bit; }
  SURFEL_INLINE int high(int pair) const { return low(pair) + distance; }
};

template <class Visit>
SURFEL_INLINE void for_each_round(int count, Visit visit) {
  int top = 1;
  while (2 * top < count) top *= 2;
  for (int bit = top; bit > 0; bit /= 2)
    for (int span = 2 * top; span > bit; span /= 2)
      visit(span > top ? ExchangeRound{bit, 0, bit} : ExchangeRound{bit, bit, span - bit});
}

}  // namespace surfel
