# @package _global_
# 30k, stopped half way.
defaults:
  - 30k
  - _self_
train:
  iterations: 15000
