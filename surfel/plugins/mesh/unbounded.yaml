# TSDF fusion in a contracted space, which keeps the far background.
method: unbounded
voxel: null
truncation: null
max_depth: null
resolution: 1024  # voxels across the contracted space, unless mesh.voxel gives their size in its middle
