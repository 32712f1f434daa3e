# The release truncates at four voxels: 0.016 on DTU.
{}
