# The release's adaptive density control: clone, split, prune and reset, by `train.densify` and `schedule`.
name: adaptive
