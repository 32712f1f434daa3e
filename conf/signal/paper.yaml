# @package _global_
# The densification signal counts the gradient through the filter, as in the first release.
raster:
  signal: surface_and_filter
train:
  densify:
    threshold: 2e-4
