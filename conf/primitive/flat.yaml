# @package raster
# The affine row of the paper's table 6: 3DGS's projection, with the third scale held at 1e-6.
projection: affine
