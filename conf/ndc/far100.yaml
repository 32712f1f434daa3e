# The release's far plane.
far: 100
