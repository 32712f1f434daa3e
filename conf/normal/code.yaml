# As released: 1 - detached alpha x agreement, which also rewards opacity.
form: code
weight: ${preset.normal_weight}
