# @package _global_
# Flat disks, intersected exactly: 2DGS.
train:
  primitive: surfel
raster:
  projection: exact
