# Where the filter is denser than the disk, the depth is the ray's hit, as released.
{}
