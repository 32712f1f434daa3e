# @package _global_
# The densification signal leaves out the gradient through the filter, as released.
raster:
  signal: surface
train:
  densify:
    threshold: 2e-4
