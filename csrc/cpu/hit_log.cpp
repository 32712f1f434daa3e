#include "cpu/hit_log.h"

#include <numeric>

#include "math/l1.h"

namespace surfel {
namespace {

// Up to here, comparing all pairs with SIMD beats sorting.
constexpr int kMaxPairwise = 32 * kLanes;

// One ray's hits, and the sums that are found for each.
struct RayHits {
  std::vector<float> weights, depths, distances, balances;
  std::vector<uint32_t> records;  // where each hit stands in the log
  int count;

  void reserve(size_t hits) {
    if (records.size() >= hits + kLanes) return;
    for (auto* values : {&weights, &depths, &distances, &balances}) values->resize(2 * hits + kLanes);
    records.resize(2 * hits + kLanes);
  }

  void find_sums() { count <= kMaxPairwise ? compare_pairs() : sweep_in_order(); }

  float distortion() {
    if (count > kMaxPairwise) {
      sweep_in_order();
      return 0.5f * std::inner_product(weights.begin(), weights.begin() + count, distances.begin(), 0.f);
    }
    // The value alone needs each pair once: the earlier hits count in full, and those of the same pack by half.
    Pack total = 0.f;
    for (int first = 0; first < count; first += kLanes) {
      const Pack earlier = compare(first, 0, first).distance;
      const Pack alongside = compare(first, first, std::min(first + kLanes, count)).distance;
      total = total + load(&weights[first]) * (earlier + 0.5f * alongside);
    }
    return sum(total);
  }

  // The pack of hits at `first`, against the hits from `begin` to `end`. Two sums, so that their additions overlap.
  SURFEL_INLINE L1Sums<Pack> compare(int first, int begin, int end) const {
    const Pack own = load(&depths[first]);
    L1Sums<Pack> even{0.f, 0.f}, odd{0.f, 0.f};
    int other = begin;
    for (; other + 1 < end; other += 2) {
      add_pair(even, own, Pack(depths[other]), Pack(weights[other]));
      add_pair(odd, own, Pack(depths[other + 1]), Pack(weights[other + 1]));
    }
    if (other < end) add_pair(even, own, Pack(depths[other]), Pack(weights[other]));
    return {even.distance + odd.distance, even.balance + odd.balance};
  }

  void compare_pairs() {
    for (int first = 0; first < count; first += kLanes) {
      const L1Sums<Pack> sums = compare(first, 0, count);
      store(&distances[first], sums.distance);
      store(&balances[first], sums.balance);
    }
  }

  // The same sums from the nearer hits and then from the farther ones. Only non-negative terms are added to a distance.
  void sweep_in_order() {
    std::vector<int> order(count);
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return depths[a] < depths[b]; });
    std::fill_n(distances.begin(), count, 0.f);
    std::fill_n(balances.begin(), count, 0.f);
    for (float side : {1.f, -1.f}) {
      float passed = 0, tied = 0, distance = 0, previous = depths[order.front()];
      for (int hit : order) {
        if (depths[hit] != previous) {
          passed += std::exchange(tied, 0.f);
          distance += passed * abs(depths[hit] - std::exchange(previous, depths[hit]));
        }
        tied += weights[hit];
        distances[hit] += distance;
        balances[hit] += side * passed;
      }
      std::reverse(order.begin(), order.end());
    }
  }
};

}  // namespace

void HitLog::grow() { records_.resize(2 * size_ + 64); }

HitLog* HitLog::of_thread() {
  thread_local std::vector<HitLog> logs(kTilePacks);
  for (HitLog& log : logs) log.clear();
  return logs.data();
}

template <class Visit>
void HitLog::for_each_ray(Visit visit) const {
  thread_local RayHits thread_hits;
  RayHits& hits = thread_hits;
  hits.reserve(size_);
  float *weights = hits.weights.data(), *depths = hits.depths.data();
  uint32_t* places = hits.records.data();
  const Record* records = records_.data();
  const uint32_t size = size_;
  for (int ray = 0; ray < kLanes; ++ray) {
    int count = 0;
    for (uint32_t record = 0; record < size; ++record) {
      places[count] = record;
      count += lane(records[record].weight, ray) > 0.f;
    }
    for (int hit = 0; hit < count; ++hit) {
      weights[hit] = lane(records[places[hit]].weight, ray);
      depths[hit] = lane(records[places[hit]].depth, ray);
    }
    store(weights + count, 0.f);
    store(depths + count, 0.f);
    hits.count = count;
    visit(ray, hits);
  }
}

Pack HitLog::distortion() const {
  float values[kLanes];
  for_each_ray([&](int ray, RayHits& hits) { values[ray] = hits.distortion(); });
  return load(values);
}

void HitLog::resolve() {
  for_each_ray([&](int ray, RayHits& hits) {
    hits.find_sums();
    for (int hit = 0; hit < hits.count; ++hit) {
      Record& record = records_[hits.records[hit]];
      reinterpret_cast<float*>(&record.weight)[ray] = hits.distances[hit];
      reinterpret_cast<float*>(&record.depth)[ray] = hits.balances[hit];
    }
  });
}

}  // namespace surfel
