# @package _global_
# What the authors' released code does. It leaves the depth and the losses' weights to the data's protocol.
defaults:
  - override /exposure: none
