# The release's schedule.
{}
