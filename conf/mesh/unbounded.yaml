# TSDF fusion in a contracted space, which keeps the far background. The release's default resolution.
method: unbounded
depth: ${depth.kind}
resolution: 1024
clusters: ${preset.clusters}
