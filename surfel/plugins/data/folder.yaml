# @package _global_
# Your own photos or video, posed or not, and scored if they come with measured geometry.
defaults:
  - override /exposure: gains  # phones set theirs for each photo
recipe: best
effort: auto
data:
  kind: folder
  scene: null
  downscale: null
  lpips: false  # it needs a download
mesh:
  clusters: 50
  voxel_pixels: 2  # real photos give no finer relief, only noise
