# Both regularisers apply from the first step: the paper states no warm-up.
dist: 0
normal: 0
