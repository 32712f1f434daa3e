# SLURM job arrays. Your site's keys go in a file of your own, cluster/SITE.yaml under --config-dir.
kind: slurm
