import numpy as np
import pytest
import torch
from huggingface_hub import constants
from huggingface_hub.errors import LocalEntryNotFoundError

from surfel import SurfelError
from surfel.metrics.image import held_out_scores
from surfel.metrics.lpips import VGG_REPOSITORY, VGG_REVISION, Lpips, _Block, fetch_weights

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def lpips():
    try:
        return Lpips.load(CPU)
    except SurfelError as error:
        if isinstance(error.__cause__, LocalEntryNotFoundError):
            pytest.skip("VGG-16 is not cached, and the Hugging Face hub cannot be reached")
        raise


@pytest.fixture
def offline_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return tmp_path


def seeded_pair():
    """65x45, so that the poolings meet odd sides. RandomState's stream never changes."""
    random = np.random.RandomState(0)
    photo = random.randint(0, 256, (9, 13, 3)).repeat(5, 0).repeat(5, 1)
    render = np.clip(np.roll(photo, 1, axis=1) + random.randint(-20, 21, photo.shape), 0, 255)
    return torch.from_numpy(render).byte() / 255, torch.from_numpy(photo).byte()


def test_both_ranges_agree_with_the_authors_package(lpips):
    scores = held_out_scores([seeded_pair()], lpips)
    # From lpips 0.1.4: LPIPS(net="vgg")(render, photo / 255, normalize=...), with True and then False.
    assert scores["lpips_test"] == pytest.approx(0.1131139, abs=2e-6)
    assert scores["lpips_release_test"] == pytest.approx(0.1003992, abs=2e-6)


def test_the_smallest_image_is_at_no_distance_from_itself(lpips):
    image = seeded_pair()[0][:16, :16]
    assert lpips(image, image) == pytest.approx(0, abs=1e-9)
    with pytest.raises(SurfelError, match="at least 16x16 pixels, not 16x15"):
        lpips(image[:15], image[:15])


def test_weights_that_cannot_be_had_are_named(offline_cache):
    with pytest.raises(SurfelError, match=rf"{VGG_REPOSITORY}.*HF_HOME"):
        fetch_weights()


def test_a_damaged_copy_is_named(offline_cache):
    folder = offline_cache / f"models--{VGG_REPOSITORY.replace('/', '--')}" / "snapshots" / VGG_REVISION
    folder.mkdir(parents=True)
    (folder / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(SurfelError, match=r"model\.safetensors.*Delete it"):
        Lpips.load(CPU)


def test_no_convolution_may_run_in_tf32(monkeypatch):
    allowed = []

    def convolve(features, *_, **__):
        allowed.append(torch.backends.cudnn.allow_tf32)
        return features

    monkeypatch.setattr("surfel.metrics.lpips.conv2d", convolve)
    network = Lpips([_Block([(None, None)], torch.ones(3))])
    network(torch.zeros(16, 16, 3), torch.ones(16, 16, 3))
    assert allowed == [False] and torch.backends.cudnn.allow_tf32
