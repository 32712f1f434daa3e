# The paper's table 4: novel views of Mip-NeRF 360, outdoor and indoor.
title: "Table 4: novel views"
overrides: [data=m360, until=train]
rows:
  - {name: "2DGS", overrides: [], published: "2DGS"}
  - {name: "3DGS", overrides: [recipe=3dgs], published: "3DGS"}
scenes: [all]
seeds: [0, 1, 2]
metrics: [psnr_test, ssim_test, lpips_release_test, lpips_test]
published: tab4
groups:
  mean_outdoor: [bicycle, flowers, garden, stump, treehill]
  mean_indoor: [room, counter, kitchen, bonsai]
