# The command line beats the recipe, which beats the data.
defaults:
  - _self_
  - primitive: surfel
  - dist: ndc_sq
  - dist_weight: code
  - ndc: far100
  - depth: median
  - median: code
  - warmup: code
  - normal: code
  - normal_rays: code
  - filter: code
  - filter_centre: code
  - filter_depth: code
  - signal: code
  - split: code
  - prune: code
  - reset: code
  - start: code
  - rates: code
  - ending: code
  - ssim: code
  - exposure: none
  - mesh: tsdf
  - truncation: code
  - fusion_centre: code
  - schedule: 30k
  - data: demo
  - effort: protocol
  - recipe: code
  - cluster: local
  - tracker: none

seed: 0
device: auto  # cpu, cuda or cuda:N; auto takes a GPU if there is one
until: score  # or mesh, or train
loss: []  # extra terms, from surfel/plugins/loss/ or the loss/ folder of your plugins
plugins: null  # a folder of your own losses, and of your own options for the groups above

out: runs
sweep: null  # a file in sweeps/, or a path
dry_run: false
wait: true
older_code: recompute  # or accept: reuse stages that other source computed, and say so in the table
checkpoint_seconds: 120

# What a data option leaves unsaid.
data:
  root: ???
  scene: ???
  truth: null  # the folder of the benchmark's ground truth; null is data.root
  downscale: 1  # null reduces photos to max_pixels
  max_pixels: null  # of each photo, if downscale is null; null reduces only photos wider than 1600 pixels
  object: null  # of data=folder: whether to remove the background; null does if the photos have alpha or IDR's masks
  photos: null  # the photo folder of a COLMAP scene, if it is not images/
  holdout: null  # every so-manyth view is a test view
  lpips: true  # on test views
  f1_distance: null
  tau: null
  sampling: null

# The defaults of the authors' release. Some groups add to them.
train:
  sh_degree: 3
  background: black
  dssim_weight: 0.2
  densify:
    prune_size: 0.1  # in scene extents; it applies after the first opacity reset
    reset_opacity: 0.01
    max_surfels: null  # near it, only those with the strongest signal are cloned or split

# Numbers that the data and the schedule offer to the axes, which take them or not. These are the release's for DTU.
preset:
  code_dist_weight: 1000
  paper_dist_weight: 1000
  normal_weight: 0.05
  voxel: 0.004
  max_depth: 3.0
  clusters: 1
  scenes: {}  # the benchmark's scenes, each with the presets that it changes
