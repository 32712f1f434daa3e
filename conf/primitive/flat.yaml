# @package _global_
# The affine row of the paper's table 6: 3DGS's projection, with the third scale held at 1e-6.
train:
  primitive: surfel
raster:
  projection: affine
