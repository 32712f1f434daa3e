# @package preset
# dist=ndc_sq takes the weight that the release uses on this data.
ndc_sq_weight: ${preset.code_dist_weight}
