# @package schedule
# Faint surfels go only just before each opacity reset, as the paper states.
prune_interval: ${schedule.period}
