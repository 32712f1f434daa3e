# @package _global_
# The release's schedule.
train:
  iterations: ${preset.last_step}
schedule:
  sh_interval: 1000
  densify_after: 500
  densify_interval: 100
preset:
  last_step: 30000
  position_decay: 30000
  densify_before: 15000
  settling_step: 15000
  reset_interval: 3000
  early_warmup: 2000
  multiview_warmup: 1000
  dist_warmup: 3000
  normal_warmup: 7000
