# @package _global_
# The built-in scenes, generated on first use. They have DTU's scale, and take its weights and its scoring.
defaults:
  - override /depth: median
  - override /schedule: quick
data:
  kind: demo
  root: ${oc.env:XDG_CACHE_HOME,'~/.cache'}/surfel/demo
  scene: teapot
  f1_distance: 1.0  # mm
preset:
  voxel: 0.008
  max_depth: 4.0
  scenes: {teapot: {}, chair: {}, biplane: {}, mortar: {}}
