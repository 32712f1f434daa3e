# @package _global_
# Our least surface error. docs/best.md explains each choice, and sweep=best_ablation takes each one out.
defaults:
  - override /dist: none
  - override /depth: median
  - override /warmup: early
  - override /normal: strong
  - override /normal_rays: paper
  - override /filter: narrow
  - override /filter_depth: paper
  - override /signal: absolute
  - override /split: fine
  - override /prune: strict
  - override /reset: none
  - override /start: fitted
  - override /rates: fast
  - override /ending: settled
  - override /ssim: faint
recipe: best
loss: [multiview]
