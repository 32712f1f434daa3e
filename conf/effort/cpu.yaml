# @package _global_
# A mesh in a few minutes on a laptop.
defaults:
  - override /schedule: quick
data:
  downscale: null
  max_pixels: ${unless:${data.downscale},150_000}
mesh:
  max_faces: 1_200_000  # 25 MB
train:
  densify:
    max_surfels: 150_000
