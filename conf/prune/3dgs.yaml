# @package _global_
# 3DGS prunes at every densification, with a lower threshold.
schedule:
  prune_interval: ${schedule.densify_interval}
train:
  densify:
    prune_opacity: 0.005
