# @package raster
# The low-pass filter sits on the projected centre, as in eq. 11.
filter_centre: projected
