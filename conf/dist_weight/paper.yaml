# @package dist
# `ndc_sq` takes the weight that the paper states for this kind of scene.
weight: ${data.paper_dist_weight}
