# @package raster
# Of the hits that more than half the light reaches, the deepest, as the paper defines it.
median: deepest
