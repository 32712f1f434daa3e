# @package raster
# Where the filter wins, the depth is the ray's hit, with (u, v) frozen in its gradient, as released.
filter_depth: hit
