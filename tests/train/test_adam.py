import pytest
import torch

from surfel.train.adam import Adam
from tests.support import random_scene

RATES = {"means": 1e-3, "quats": 2e-3, "log_scales": 5e-3, "opacity_logits": 0.05, "sh": 2.5e-3}


@pytest.mark.parametrize("count", [1, 37, 1100])
def test_matches_torch_as_the_sh_degree_rises(device, count):
    surfels, _ = random_scene(0, count)
    ours = Adam(surfels.to(device))
    theirs = {name: tensor.double() for name, tensor in surfels.tensors().items()}
    theirs["higher"], theirs["sh"] = theirs["sh"][:, 1:].clone(), theirs["sh"][:, :1].clone()
    rates = {**RATES, "higher": 1.25e-4}
    optimizer = torch.optim.Adam([{"params": [theirs[name]], "lr": rates[name]} for name in theirs], eps=1e-15)
    for step in range(12):
        gradients = random_scene(step + 1, count)[0].map(lambda tensor: 1e-7 * tensor).tensors()
        gradients["sh"][:, (step // 3 + 1) ** 2 :] = 0
        for name, gradient in gradients.items():
            getattr(ours.surfels, name).grad = gradient.to(device)
        gradients["higher"], gradients["sh"] = gradients["sh"][:, 1:], gradients["sh"][:, :1]
        for name, gradient in gradients.items():
            theirs[name].grad = gradient.double()
        if step == 5:
            ours.surfels.opacity_logits.grad = theirs["opacity_logits"].grad = None
        ours.step(RATES, 1.25e-4, step // 3)
        optimizer.step()
    theirs["sh"] = torch.cat([theirs["sh"], theirs["higher"]], dim=1)
    for name, tensor in ours.surfels.tensors().items():
        assert torch.allclose(tensor.cpu().double(), theirs[name], atol=3e-6, rtol=0), name
