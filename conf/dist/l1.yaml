# Absolute gaps in raw depth, as the paper's eq. 13 states it, with each pair counted once.
# The weight gave the lowest mean Chamfer in sweep=l1_weight (0.03 to 3, on three built-in scenes; see reports/). That
# minimum is shallow and not resolved, and F1 falls above it. It also about matches the value of ndc_sq at 1000 on a
# trained model. The weight is for scenes of DTU's scale: divide it by the factor by which yours is larger.
form: l1
weight: 0.3
