# @package _global_
# Your own photos or video at data.root, posed or not. The meshing sizes come from the depths seen.
defaults:
  - override /depth: median
  - override /exposure: gains  # phones set theirs for each photo
data:
  kind: folder
  scene: null
  downscale: null
  lpips: false  # it needs a download
preset:
  voxel: null
  max_depth: null
  clusters: 50
