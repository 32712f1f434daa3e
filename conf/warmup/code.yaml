# The release starts the regularisers late. The schedule says when.
dist: ${preset.dist_warmup}
normal: ${preset.normal_warmup}
