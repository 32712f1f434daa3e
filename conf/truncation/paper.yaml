# @package mesh
# The paper truncates at five voxels: 0.02 on DTU.
truncation: ${times:${mesh.voxel},5}
