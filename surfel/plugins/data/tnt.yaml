# @package _global_
# Tanks and Temples in the preprocessing of Gaussian Opacity Fields, as the release's script runs it.
# That script prints a distortion weight but does not pass it on. The thresholds are the benchmark's.
data:
  kind: tnt
  scenes: [Barn, Caterpillar, Courthouse, Ignatius, Meetingroom, Truck]
  downscale: ${unless:${data.max_pixels},2}
  tau: ${by_scene:{Barn:0.01,Caterpillar:0.005,Courthouse:0.025,Ignatius:0.003,Meetingroom:0.01,Truck:0.005},null}
  sampling: release
  dist_weight: 0
  paper_dist_weight: 100
mesh:
  voxel: ${by_scene:{Courthouse:0.006,Meetingroom:0.006},0.004}
  max_depth: ${by_scene:{Courthouse:4.5,Meetingroom:4.5},3.0}
