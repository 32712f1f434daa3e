# @package _global_
# About the size of Mip-NeRF 360's protocol. The surfels and Adam's moments then take at most 3 GB.
defaults:
  - override /schedule: 15k
data:
  downscale: null
  max_pixels: ${unless:${data.downscale},1_600_000}
train:
  densify:
    max_surfels: 3_000_000
