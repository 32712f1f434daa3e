# Stands for cluster=local.
{}
