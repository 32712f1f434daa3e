# The command line beats the recipe, which beats the data.
defaults:
  - _self_
  - dist: ndc_sq
  - ndc: far100
  - depth: median
  - warmup: code
  - normal: code
  - mesh: tsdf
  - schedule: 30k
  - data: demo
  - recipe: code

seed: 0
out: runs
device: auto  # cpu, cuda or cuda:N; auto takes a GPU if there is one
until: score  # or mesh, or train

# The defaults of the authors' release. The schedule sets train.iterations.
train:
  sh_degree: 3
  background: black
  dssim_weight: 0.2
  rates:
    position: 1.6e-4  # this and the next are in scene extents
    final_position: 1.6e-6
    rotation: 1e-3
    scale: 5e-3
    opacity: 0.05
    color: 2.5e-3
    higher_sh: 1.25e-4
  densify:
    threshold: 2e-4
    split_size: 0.01  # this and the next are in scene extents
    prune_size: 0.1
    prune_opacity: 0.05
    reset_opacity: 0.01

# Numbers that the data and the schedule offer to the axes, which take them or not. These are the release's for DTU.
preset:
  ndc_sq_weight: 1000
  normal_weight: 0.05
  voxel: 0.004
  truncation: 0.016
  max_depth: 3.0
  clusters: 1
