# @package _global_
# The size and the schedule are the data's own. data=folder takes the option that suits the device instead.
{}
