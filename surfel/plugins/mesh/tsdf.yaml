# TSDF fusion of the training views' depths.
method: tsdf
