# @package _global_
# What the authors' released code does. It leaves the depth to the data's protocol.
defaults:
  - override /primitive: surfel
  - override /dist: ndc_sq
  - override /ndc: far100
  - override /warmup: code
  - override /dist_weight: code
  - override /normal: code
  - override /normal_rays: code
  - override /median: code
  - override /filter_centre: code
  - override /filter_depth: code
  - override /signal: code
  - override /prune: code
  - override /truncation: code
  - override /fusion_centre: code
  - override /exposure: none
recipe: code
