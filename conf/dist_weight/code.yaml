# `ndc_sq` takes the weight that the release uses on this data.
{}
