# @package preset
# The paper truncates at 0.02 with a voxel of 0.004.
truncation_voxels: 5
