# @package preset
# dist=ndc_sq takes the weight that the paper states for this kind of scene.
ndc_sq_weight: ${preset.paper_dist_weight}
