# Absolute gaps in raw depth, as the paper's eq. 13 states it, with each pair counted once.
# The weight comes from sweep=l1_weight (0.03 to 3, on three built-in scenes; see reports/). The mean Chamfer falls as
# far as 0.3 and is flat from there to 3, while F1 and PSNR go on falling. None of those differences is resolved.
# The weight suits scenes of DTU's scale: divide it by the factor by which yours is larger.
form: l1
weight: 0.3
