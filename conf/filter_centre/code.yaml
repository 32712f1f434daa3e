# @package raster
# The low-pass filter sits on the centre of the 3-sigma box, as released.
filter_centre: box
