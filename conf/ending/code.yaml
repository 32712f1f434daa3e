# @package schedule
# As the schedule says: 15k ends while still densifying, half way down the position rate's decay.
position_decay: ${preset.position_decay}
densify_before: ${preset.densify_before}
