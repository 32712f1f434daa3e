# @package train
# Counts texture down to about 2.5 grey levels, which is all that a plain or dark surface has.
ssim_contrast: 0.01
