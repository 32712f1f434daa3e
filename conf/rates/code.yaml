# @package train.rates
# Adam's learning rates, as released. Those of the position are in scene extents.
position: 1.6e-4
final_position: 1.6e-6
rotation: 1e-3
scale: 5e-3
opacity: 0.05
color: 2.5e-3
higher_sh: 1.25e-4
