# Screened Poisson reconstruction on the surfels' centres and normals: SPSR in the paper's tables 5 and 6.
method: poisson
depth: ${depth.kind}  # tells which cameras see a centre
octree_depth: 10
min_opacity: 0.05
truncation: null
max_depth: ${preset.max_depth}
clusters: ${preset.clusters}
