# @package _global_
# DTU as the release prepares, trains and scores it.
defaults:
  - override /depth: median
  - override /schedule: 30k
data:
  kind: dtu
  root: ???
  scene: ???
  truth: null  # the folder with Points/ and ObsMask/; null is data.root
  downscale: 2
  f1_distance: 1.0  # mm; the paper gives no F1 on DTU
