# @package _global_
# 3D Gaussian Splatting (Kerbl et al. 2023), meshed from expected depth as in the paper's table 6.
defaults:
  - override /primitive: gaussian
  - override /dist: none
  - override /normal: none
  - override /prune: 3dgs
  - override /depth: expected
  - override /exposure: none
