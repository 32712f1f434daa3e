# Absolute gaps in raw depth, as the paper's eq. 13 states it, with each pair counted once.
# On a scene of DTU's scale, weights of 0.03 to 0.3 match the gradient or the value of ndc_sq at 1000.
form: l1
weight: 0.1
