# @package raster
# Where the filter wins, the depth is the centre's, as in the first release.
filter_depth: centre
