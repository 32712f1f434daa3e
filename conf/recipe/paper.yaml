# @package _global_
# What the paper states and, where it is silent, what the first release did.
defaults:
  - override /ndc: far1000
  - override /warmup: none
  - override /depth: median
  - override /dist_weight: paper
  - override /normal: paper
  - override /normal_rays: paper
  - override /median: paper
  - override /filter_centre: paper
  - override /filter_depth: paper
  - override /signal: paper
  - override /prune: paper
  - override /truncation: paper
  - override /fusion_centre: paper
  - override /exposure: none
