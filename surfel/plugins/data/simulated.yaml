# @package _global_
# Built-in captures with a camera's noise and no masks, generated on first use. The rest is as for `folder`.
defaults:
  - folder
  - _self_
data:
  kind: simulated
  root: ${oc.env:XDG_CACHE_HOME,'~/.cache'}/surfel/demo
  scene: bust
  scenes: [bust, room]
