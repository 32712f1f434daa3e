# Mirrors the local files to Weights & Biases. WANDB_MODE=offline keeps the mirror on disk.
kind: wandb
