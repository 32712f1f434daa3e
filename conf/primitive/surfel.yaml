# Flat disks, intersected exactly: 2DGS.
{}
