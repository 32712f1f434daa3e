# @package train.start
# Smaller, so that no surfel bridges a hollow, and in the plane of its nearest points.
size: 0.4
normals: fitted
