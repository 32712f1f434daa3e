# @package _global_
# NeRF-Synthetic on white, with both regularisers off, as in the paper and the release.
# It is scored on its test views alone, so it is meshed only with until=mesh.
defaults:
  - override /depth: expected
until: train
data:
  kind: blender
  scenes: [chair, drums, ficus, hotdog, lego, materials, mic, ship]
  dist_weight: 0
  paper_dist_weight: 0
  normal_weight: 0
train:
  background: white
