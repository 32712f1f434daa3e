# @package _global_
# A mesh in a few minutes on a laptop.
defaults:
  - override /schedule: quick
data:
  downscale: null
  max_pixels: ${unless:${data.downscale},150_000}
train:
  densify:
    max_surfels: 150_000
