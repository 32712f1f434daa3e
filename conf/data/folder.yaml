# @package _global_
# One COLMAP scene at data.root, without ground truth. The meshing sizes come from the depths seen.
defaults:
  - override /depth: median
  - override /schedule: 30k
data:
  kind: folder
  root: ???
  scene: null
  truth: null
  downscale: 1
  f1_distance: null
preset:
  voxel: null
  truncation: null
  max_depth: null
  clusters: 50
