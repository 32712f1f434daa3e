# The paper's table 1: Chamfer distance on each DTU scan.
title: "Table 1: surface error"
overrides: [data=dtu]
rows:
  - {name: "2DGS-30k", overrides: [], published: "2DGS-30k", release: true}
  - {name: "2DGS-15k", overrides: [schedule=15k], published: "2DGS-15k"}
  - {name: "3DGS", overrides: [recipe=3dgs], published: "3DGS"}
scenes: [all]
seeds: [0, 1, 2]
metrics: [chamfer]
published: tab1
