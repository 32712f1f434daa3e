# The paper's table 2: F1 on each scene of Tanks and Temples.
title: "Table 2: F1"
overrides: [data=tnt]
rows:
  - {name: "2DGS", overrides: [], published: "2DGS", release: true}
  - {name: "3DGS", overrides: [recipe=3dgs], published: "3DGS"}
scenes: [all]
seeds: [0, 1, 2]
metrics: [f1]
published: tab2
