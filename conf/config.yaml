# The groups, in the order in which their options are merged. The command line beats the recipe, which beats the data.
# Each key's default is in surfel/settings.py, so an option holds only what it changes, and null changes nothing.
defaults:
  - primitive: null
  - dist_weight: null
  - dist: null
  - ndc: null
  - depth: null
  - median: null
  - warmup: null
  - normal: null
  - normal_rays: null
  - filter_centre: null
  - filter_depth: null
  - signal: null
  - prune: null
  - exposure: null
  - truncation: null
  - fusion_centre: null
  - schedule: null
  - data: demo
  - mesh: tsdf
  - strategy: adaptive
  - effort: null
  - recipe: null
  - cluster: null
  - tracker: null
  - _self_
