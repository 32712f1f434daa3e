# @package _global_
# DTU, in the layout of 2DGS, IDR or NeuS, as the release trains and scores it.
data:
  kind: dtu
  scenes:
    [scan24, scan37, scan40, scan55, scan63, scan65, scan69, scan83, scan97, scan105, scan106, scan110, scan114,
     scan118, scan122]
  downscale: ${unless:${data.max_pixels},2}
  f1_distance: 1.0  # the paper gives no F1 on DTU
mesh:
  voxel: 0.004
  max_depth: 3.0
