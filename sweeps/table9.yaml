# The paper's table 9: novel views of each Mip-NeRF 360 scene. It shares table 4's runs.
title: "Table 9: novel views of each scene"
overrides: [data=m360, until=train]
rows:
  - {name: "2DGS", overrides: [], published: "2DGS"}
  - {name: "3DGS", overrides: [recipe=3dgs], published: "3DGS"}
scenes: [all]
seeds: [0, 1, 2]
metrics: [psnr_test, ssim_test, lpips_release_test, lpips_test]
published: tab9
