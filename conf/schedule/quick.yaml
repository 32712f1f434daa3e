# 3000 steps, for a laptop.
# The densification interval cannot shrink with the rest: a window must see every view, and after an opacity reset
# surfels need about 100 steps to climb back over the pruning threshold.
position_decay: 3000
sh_interval: 200
densify_after: 200
densify_before: 2000
steps: 3000
stereo_share: 0.4
stereo_decay: 1200
settle: 800
period: 700
dist_warmup: 700
normal_warmup: 1200
early_warmup: 600
