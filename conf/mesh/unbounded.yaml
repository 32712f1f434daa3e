# TSDF fusion in a contracted space, which keeps the far background. The release's default resolution.
method: unbounded
depth: ${depth.kind}
resolution: 1024
voxel: null  # in the uncontracted middle; it overrides the resolution
truncation: null
max_depth: null
clusters: ${preset.clusters}
