# @package _global_
# The built-in scenes, generated on first use. They have DTU's scale, and take its weights and its scoring.
defaults:
  - override /schedule: quick
data:
  kind: demo
  root: ${oc.env:XDG_CACHE_HOME,'~/.cache'}/surfel/demo
  scene: teapot
  scenes: [teapot, chair, biplane, mortar]
  f1_distance: 1.0
mesh:
  voxel: 0.008
  max_depth: 4.0
