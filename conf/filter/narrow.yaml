# @package raster
# The release's filter widens every outline by about a pixel, and training shrinks the surface to make up for it.
filter_variance: 0.03
