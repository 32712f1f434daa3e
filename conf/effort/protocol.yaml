# The size and the schedule are the data's own.
{}
