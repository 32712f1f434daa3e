# The paper's table 7: PSNR on NeRF-Synthetic.
title: "Table 7: novel views of synthetic scenes"
overrides: [data=blender]
rows:
  - {name: "2DGS", overrides: [], published: "2DGS"}
  - {name: "3DGS", overrides: [recipe=3dgs], published: "3DGS"}
scenes: [all]
seeds: [0, 1, 2]
metrics: [psnr_test]
published: tab7
