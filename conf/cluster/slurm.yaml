# SLURM job arrays. Your site's partition, account and GPU type can stand here.
kind: slurm
