#include "cpu/hits.h"

namespace surfel {
namespace {

// Whether the densities get a loop of their own, which shortens the chain of steps. With AVX-512 that does not pay.
constexpr bool kCutLoop = kLanes < 16;

// Lists the packs of the entry's blocks, and fills `kept` with their hits: if `counted_only`, those that counted.
template <class AnyHit, bool counted_only, class Kept>
__attribute__((noinline)) void find_hits(const Tile& tile, int position, PackList& list, Kept* kept) {
  const Splat<float> splat = copy_of(tile.projected(position).splat);
  const Rules rules = tile.rules;
  const RayEnd<Pack>* ends = tile.ray_ends;
  size_t count = 0;
  for (BlockSet blocks = tile.counted_blocks[position]; blocks; blocks &= blocks - 1) {
    const size_t first = unsigned(__builtin_ctzll(blocks)) * kBlockPacks;
    for (size_t pack = first; pack < first + kBlockPacks; ++pack) {
      AnyHit hit;
      Mask wanted = intersect(splat, rules, tile.pixels[pack].x, tile.pixels[pack].y, hit);
      if constexpr (counted_only) wanted = wanted && ends[pack].last_position >= float(position + 1);
      if constexpr (counted_only || !AnyHit::kPlain) keep_only(hit, wanted);  // or its density will be 0 by itself
      kept[count] = hit;
      list.packs[count] = pack;
      if constexpr (!kCutLoop) list.densities[count] = density_of(splat, hit);
      // Narrow packs often miss. Wide ones seldom do, and waiting to find out would cost more than it saves.
      count += kBlockPacks == 1 || any(wanted);
    }
  }
  list.count = count;
  if constexpr (kCutLoop)
    for (size_t index = 0; index < count; ++index) list.densities[index] = density_of(splat, kept[index]);
}

}  // namespace

void SplatLayers::find(const Tile& tile, int position) {
  if (tile.plain[position])
    find_hits<PlainHit<Pack>, false>(tile, position, *this, layers);
  else
    find_hits<Hit<Pack>, false>(tile, position, *this, layers);
}

void SplatHits::find(const Tile& tile, int position) {
  plain = tile.plain[position];
  if (plain)
    find_hits<PlainHit<Pack>, true>(tile, position, *this, plain_hits);
  else
    find_hits<Hit<Pack>, true>(tile, position, *this, full_hits);
}

}  // namespace surfel
