# @package _global_
# 3D Gaussians, with three scales.
train:
  primitive: gaussian
raster:
  projection: affine
