# @package raster
# Where the filter is denser than the disk, the depth is the centre's, as in the first release.
filter_depth: centre
