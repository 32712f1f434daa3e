# TSDF fusion of the training views' depths. A length that is null is chosen from the depths seen.
method: tsdf
depth: ${depth.kind}
voxel: ${preset.voxel}
truncation: ${times:${mesh.voxel},${preset.truncation_voxels}}
max_depth: ${preset.max_depth}
clusters: ${preset.clusters}
