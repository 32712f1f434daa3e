# @package _global_
# Mip-NeRF 360, from its own reduced photos, with every 8th view held out. It has no ground-truth surface.
defaults:
  - override /depth: expected
data:
  kind: m360
  downscale: null
  photos: ${preset.photos}
  holdout: 8
preset:
  code_dist_weight: 0
  paper_dist_weight: 100
  photos: images_4
  voxel: null
  max_depth: null
  clusters: 50
  scenes:
    bicycle: {}
    flowers: {}
    garden: {}
    stump: {}
    treehill: {}
    room: {photos: images_2}
    counter: {photos: images_2}
    kitchen: {photos: images_2}
    bonsai: {photos: images_2}
