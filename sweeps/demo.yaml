# The two distortions and the two depths, on every built-in scene.
overrides: [data=demo]
rows:
  - {name: release, overrides: []}
  - {name: L1 distortion, overrides: [dist=l1]}
  - {name: expected depth, overrides: [depth=expected]}
  - {name: L1 and expected depth, overrides: [dist=l1, depth=expected]}
scenes: [all]
seeds: [0, 1, 2]
