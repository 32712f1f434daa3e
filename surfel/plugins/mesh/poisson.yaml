# Screened Poisson reconstruction on the surfels' centres and normals: SPSR in the paper's tables 5 and 6.
method: poisson
voxel: null
truncation: null
