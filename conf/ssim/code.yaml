# @package train
# SSIM's usual constant K2 (Wang et al. 2004), as in the paper and the release.
ssim_contrast: 0.03
