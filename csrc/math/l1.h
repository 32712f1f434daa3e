// The L1 distortion, Σ_{j<i} wᵢ wⱼ |zᵢ − zⱼ|: half of eq. 13. Hits arrive in the order of their centres, not of their
// depths, so a running sum would give another, signed quantity. The distortion is ½ Σ wᵢ · distanceᵢ, and its
// gradients are distanceᵢ for a weight and wᵢ · balanceᵢ for a depth.
#pragma once

#include "math/blend.h"

namespace surfel {

// Clones tie exactly, and a tie has no gradient.
template <class F>
SURFEL_INLINE void add_pair(L1Sums<F>& sums, F depth, F other_depth, F other_weight) {
  const F gap = depth - other_depth, signed_weight = copysign(other_weight, gap);
  sums.distance = sums.distance + signed_weight * gap;
  sums.balance = select(gap == 0.f, sums.balance, sums.balance + signed_weight);
}

}  // namespace surfel
