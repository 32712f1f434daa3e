# @package _global_
# 30k, stopped half way.
defaults:
  - 30k
  - _self_
preset:
  last_step: 15000
  settling_step: 7500
