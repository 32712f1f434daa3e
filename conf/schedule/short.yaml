# As quick, but recipe=best takes a third of the steps, since it starts from stereo.
defaults:
  - quick
  - _self_
stereo_share: 0.35
settle: 650
