# @package _global_
# For a laptop. The densification interval cannot shrink with the rest: a window must see every view, and after an
# opacity reset surfels need about 100 steps to climb back over the pruning threshold.
train:
  iterations: ${preset.last_step}
schedule:
  sh_interval: 200
  densify_after: 200
  densify_interval: 100
preset:
  last_step: 3000
  position_decay: 3000
  densify_before: 2000
  settling_step: 2000
  reset_interval: 700
  early_warmup: 600
  multiview_warmup: 300
  dist_warmup: 700
  normal_warmup: 1200
