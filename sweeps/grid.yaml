# The four main axes as a full grid, on the first four built-in scenes.
# ndc is a placebo: it shows what noise alone looks like.
title: "The four axes as a grid"
overrides: [data=demo, "dist=ndc_sq,l1", "depth=median,expected", "ndc=far100,far1000", "warmup=code,none"]
scenes: [teapot, chair, biplane, mortar]
seeds: [0, 1, 2]
metrics: [chamfer, f1, psnr_train, surfels]
