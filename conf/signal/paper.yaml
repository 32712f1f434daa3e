# @package raster
# The densification signal counts the gradient through the filter, as in the first release.
signal: surface_and_filter
