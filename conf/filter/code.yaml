# @package raster
# The low-pass filter of eq. 11, with σ = √2/2 pixels, as in the paper and the release.
filter_variance: 0.5
