# The regularisers start as soon as there is a rough surface. The schedule says when.
dist: ${preset.early_warmup}
normal: ${preset.early_warmup}
