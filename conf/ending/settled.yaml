# @package schedule
# The surfels settle before the last step. Of the schedules, this changes only 15k.
position_decay: ${preset.last_step}
densify_before: ${preset.settling_step}
