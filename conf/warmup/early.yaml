# The regularisers start as soon as there is a rough surface.
dist: ${schedule.early_warmup}
normal: ${schedule.early_warmup}
