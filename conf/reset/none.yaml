# @package schedule
# After a reset, a plain or glossy surface often fails to come back where it was.
reset_interval: null
