# Screened Poisson reconstruction on the surfels' centres and normals: SPSR in the paper's tables 5 and 6.
method: poisson
voxel: null
truncation: null
octree_depth: 10  # from 2 to 14
min_opacity: 0.05  # fainter surfels are left out
