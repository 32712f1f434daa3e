"""LPIPS with VGG-16, version 0.1 (Zhang et al., CVPR 2018)."""

import re
from dataclasses import dataclass
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file
from torch import Tensor
from torch.backends import cudnn
from torch.nn.functional import conv2d, max_pool2d

from surfel.errors import SurfelError

VGG_REPOSITORY = "timm/vgg16.tv_in1k"  # torchvision's ImageNet V1 weights
# Pinned so that scores stay comparable, and so that a cached copy is used without asking the hub.
VGG_REVISION = "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"
HEADS_FILE = Path(__file__).with_name("lpips_heads") / "vgg.safetensors"

# The layers that are compared, each with the numbers of the convolutions since the pooling before it.
_BLOCKS = {
    "relu1_2": (0, 2), "relu2_2": (5, 7), "relu3_3": (10, 12, 14), "relu4_3": (17, 19, 21), "relu5_3": (24, 26, 28),
}  # fmt: skip
MIN_SIDE = 2 ** (len(_BLOCKS) - 1)
# ImageNet's channel means and deviations, for values in [−1, 1].
_SHIFT = (-0.030, -0.088, -0.188)
_SCALE = (0.458, 0.448, 0.450)
_NORM_EPSILON = 1e-10


def fetch_weights() -> Path:
    """VGG-16's file in the Hugging Face cache. Only the first call needs a network."""
    try:
        return Path(hf_hub_download(VGG_REPOSITORY, "model.safetensors", revision=VGG_REVISION))
    except Exception as error:  # the hub lets the errors of its HTTP client through, and they share no other base
        cause = re.split(r"\.\s|\.$|\n", str(error).strip())[0]  # its first sentence
        raise SurfelError(
            f"LPIPS needs {VGG_REPOSITORY} (553 MB) from Hugging Face: {cause}. "
            "Run once with a network, or set HF_HOME to a cache that holds it."
        ) from error


@dataclass(frozen=True, eq=False)
class _Block:
    convolutions: list[tuple[Tensor, Tensor]]  # weights and biases
    head: Tensor  # (C,), how much each channel counts


@dataclass(frozen=True, eq=False)
class Lpips:
    _blocks: list[_Block]

    @classmethod
    def load(cls, device: torch.device) -> "Lpips":
        path, heads = fetch_weights(), load_file(HEADS_FILE)
        try:
            with safe_open(path, "pt") as vgg:

                def convolution(number: int) -> tuple[Tensor, Tensor]:
                    weight, bias = (vgg.get_tensor(f"features.{number}.{part}") for part in ("weight", "bias"))
                    return weight.to(device, memory_format=torch.channels_last), bias.to(device)

                return cls([_Block([*map(convolution, _BLOCKS[name])], heads[name].to(device)) for name in _BLOCKS])
        except (OSError, SafetensorError) as error:
            raise SurfelError(f"Cannot read {path.resolve()}: {error}. Delete it, and it is fetched again.") from error

    @torch.no_grad()
    def __call__(self, first: Tensor, second: Tensor) -> float:
        """The distance of two images, (H, W, 3) float32 in [−1, 1], on the device that this was loaded to."""
        height, width, _ = first.shape
        if min(height, width) < MIN_SIDE:
            raise SurfelError(f"LPIPS needs images of at least {MIN_SIDE}x{MIN_SIDE} pixels, not {width}x{height}.")
        images = (torch.stack([first, second]) - first.new_tensor(_SHIFT)) / first.new_tensor(_SCALE)
        features = images.permute(0, 3, 1, 2)  # channels last in memory
        distance = first.new_zeros(())
        # On a GPU, convolutions would otherwise round their inputs to TF32's 10 bits.
        with cudnn.flags(enabled=cudnn.enabled, deterministic=True, allow_tf32=False):
            for depth, block in enumerate(self._blocks):
                if depth:
                    features = max_pool2d(features, 2)
                for weight, bias in block.convolutions:
                    features = conv2d(features, weight, bias, padding=1).relu_()
                distance += _layer_distance(features.permute(0, 2, 3, 1), block.head)
        return float(distance)


def _layer_distance(features: Tensor, head: Tensor) -> Tensor:
    """One layer's term of the paper's eq. 1. `features` is (2, H, W, C)."""
    lengths = torch.linalg.vector_norm(features, dim=-1, keepdim=True) + _NORM_EPSILON
    difference = (features[0] / lengths[0]).addcdiv_(features[1], lengths[1], value=-1)
    return (difference.square_() @ head).mean()
