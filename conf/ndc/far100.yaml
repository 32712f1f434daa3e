# The release's far plane.
{}
