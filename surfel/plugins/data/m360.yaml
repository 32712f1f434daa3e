# @package _global_
# Mip-NeRF 360, from its own reduced photos, with every 8th view held out. It has no ground-truth surface.
defaults:
  - override /depth: expected
data:
  kind: m360
  scenes: [bicycle, flowers, garden, stump, treehill, room, counter, kitchen, bonsai]
  downscale: null
  photos: ${by_scene:{room:images_2,counter:images_2,kitchen:images_2,bonsai:images_2},images_4}
  holdout: 8
  dist_weight: 0
  paper_dist_weight: 100
mesh:
  clusters: 50
