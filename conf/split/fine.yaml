# @package train.densify
# Splits all but the smallest: a clone only stacks another layer on the surface.
split_size: 0.003
