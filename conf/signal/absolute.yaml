# @package _global_
# Each pixel's pull counts without its sign, as in AbsGS (Ye et al. 2024), so a large blurry surfel does not hide.
# The threshold is above the published ones, since recipe=best has stronger losses.
raster:
  signal: absolute
train:
  densify:
    threshold: 1.3e-3
