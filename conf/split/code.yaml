# @package train.densify
# A chosen surfel above this size, in scene extents, is split, and a smaller one is cloned. As released.
split_size: 0.01
