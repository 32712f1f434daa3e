# @package _global_
# Surfels turn into the surface sooner, and still move at the end.
defaults:
  - code
  - _self_
train:
  rates:
    final_position: 1.6e-5
    rotation: 4e-3
