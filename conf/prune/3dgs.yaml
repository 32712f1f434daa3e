# @package train.densify
# 3DGS's lower threshold.
prune_opacity: 0.005
