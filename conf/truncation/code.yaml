# @package preset
# The release truncates at 0.016 with a voxel of 0.004.
truncation_voxels: 4
