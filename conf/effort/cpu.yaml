# @package _global_
# A mesh in a few minutes on a laptop.
defaults:
  - override /schedule: quick
data:
  downscale: null
  max_pixels: ${unless:${data.downscale},150_000}
mesh:
  max_faces: 1_000_000  # about 27 MB
train:
  densify:
    max_surfels: 150_000
