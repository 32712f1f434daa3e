# @package _global_
# One posed scene at data.root, without ground truth. The meshing sizes come from the depths seen.
defaults:
  - override /depth: median
data:
  kind: folder
  scene: null
  downscale: null
preset:
  voxel: null
  max_depth: null
  clusters: 50
