# @package _global_
# Tanks and Temples in the preprocessing of Gaussian Opacity Fields, as the release's script runs it: that script
# prints a distortion weight but does not pass it on. The thresholds are the benchmark's.
defaults:
  - override /depth: median
data:
  kind: tnt
  downscale: 2
  tau: ${preset.tau}
  sampling: release  # vertices and face centroids; `benchmark` is vertices alone, as in the official toolbox
preset:
  code_dist_weight: 0
  paper_dist_weight: 100
  tau: null
  scenes:
    Barn: {tau: 0.01}
    Caterpillar: {tau: 0.005}
    Courthouse: {tau: 0.025, voxel: 0.006, max_depth: 4.5}
    Ignatius: {tau: 0.003}
    Meetingroom: {tau: 0.01, voxel: 0.006, max_depth: 4.5}
    Truck: {tau: 0.005}
