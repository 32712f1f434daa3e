# @package _global_
# Faint surfels go only every 3000 steps, just before each opacity reset, as the paper states.
schedule:
  prune_interval: ${preset.reset_interval}
train:
  densify:
    prune_opacity: 0.05
