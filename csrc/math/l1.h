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

// The same sums over the hits that a walk in order of depth, either way, has passed. No distance
// cancels, so a thin surface keeps its bits.
template <class F>
struct L1Walk {
  L1Sums<F> sums{0.f, 0.f};
  F passed = 0.f;  // the weight so far, with the ties that `sums.balance` leaves out

  // `gap` is how far the hit lies from the one before.
  SURFEL_INLINE L1Sums<F> step(F gap, F weight) {
    sums = {sums.distance + passed * gap, select(gap > 0.f, passed, sums.balance)};
    passed = passed + weight;
    return sums;
  }
};

template <class F>
SURFEL_INLINE L1Sums<F> both_ways(const L1Sums<F>& nearer, const L1Sums<F>& farther) {
  return {nearer.distance + farther.distance, nearer.balance - farther.balance};
}

}  // namespace surfel
