# Stands for cluster=slurm.
{}
