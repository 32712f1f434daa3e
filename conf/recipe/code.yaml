# @package _global_
# What the authors' released code does. It leaves the depth and the schedule to the data's protocol.
defaults:
  - override /dist: ndc_sq
  - override /ndc: far100
  - override /warmup: code
  - override /normal: code
