# @package _global_
# Our least surface error.
# docs/best.md explains each choice, and sweep=best_ablation takes each one out.
defaults:
  - override /dist: none
  - override /depth: median
  - override /warmup: none
  - override /normal: strong_paper
  - override /normal_rays: paper
  - override /filter_depth: paper
  - override /signal: absolute
  - override /prune: strict
loss:
  multiview:
    after: 0
    # From a dense start most windows already match, so one that does not is probably a highlight.
    weight: 1.5
    tolerance: 0.02
    cutoff: 0.4
raster:
  filter_variance: 0.03  # the release's filter widens every outline by about a pixel
schedule:
  reset_interval: null
  position_decay: ${schedule.stereo_decay}  # surfels that start on the surface need long strides only at first
  densify_before: ${schedule.settle}
train:
  iterations: ${times:${schedule.steps},${schedule.stereo_share}}
  ssim_contrast: 0.01  # counts texture down to about 2.5 grey levels
  rates:
    position: 5e-4
    position_pixels: 0.3  # or a long lens, or large photos, would shake the surface apart
    final_position: 1.6e-5
    rotation: 4e-3
  densify:
    split_size: 0.003  # a clone only stacks another layer on the surface
  start:
    points: stereo
    size: 0.55  # so that no surfel bridges a hollow
    normals: fitted
    opacity: 0.4
