# Nearby photos must agree with this one on the rendered surface, after PGSR (Chen et al. 2024).
weight: 0.8
after: ${times:${schedule.early_warmup},0.5}
neighbours: 2  # drawn anew at each step
noise: 0.0015  # of a photo's grey values, from 0 to 1; fainter texture is ignored
tolerance: 0.05  # in 1 - NCC; a window that matches worse than this pulls less
cutoff: 0.9  # and one that matches worse than this is taken as occluded
