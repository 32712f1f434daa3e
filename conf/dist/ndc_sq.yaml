# Squared gaps in NDC depth: the paper's appendix A, and what the release does.
form: ndc_sq
weight: ${preset.ndc_sq_weight}
