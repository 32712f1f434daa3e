# @package schedule
# While densifying, opacities are reset now and then, as in the paper and the release. The schedule says when.
reset_interval: ${preset.reset_interval}
