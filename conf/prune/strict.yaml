# @package train.densify
# Also removes half-faint surfels, which blur the depth.
prune_opacity: 0.15
