# TSDF fusion of the training views' depths. A length that is null is chosen from the depths seen.
depth: ${depth.kind}
voxel: ${preset.voxel}
truncation: ${preset.truncation}
max_depth: ${preset.max_depth}
clusters: ${preset.clusters}
