# TSDF fusion in a contracted space, which keeps the far background.
method: unbounded
voxel: null
truncation: null
max_depth: null
