# @package _global_
# Also removes half-faint surfels, which blur the depth.
schedule:
  prune_interval: ${schedule.densify_interval}
train:
  densify:
    prune_opacity: 0.15
