# @package schedule
# Opacities are never reset, and no surfel is pruned for its size.
reset_interval: null
