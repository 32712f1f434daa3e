# 30k, stopped half way.
steps: 15_000
settle: 7500
