# @package _global_
# Faint surfels go at every densification, as released.
schedule:
  prune_interval: ${schedule.densify_interval}
train:
  densify:
    prune_opacity: 0.05
