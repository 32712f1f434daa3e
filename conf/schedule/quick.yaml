# @package _global_
# For a laptop. The densification interval cannot shrink with the rest: a window must see every view, and after an
# opacity reset surfels need about 100 steps to climb back over the pruning threshold.
train:
  iterations: 3000
schedule:
  position_decay: 3000
  sh_interval: 200
  densify_after: 200
  densify_before: 2000
  densify_interval: 100
preset:
  reset_interval: 700
  early_warmup: 600
  multiview_warmup: 300
  dist_warmup: 700
  normal_warmup: 1200
