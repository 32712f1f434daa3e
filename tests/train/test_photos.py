import pytest
import torch

from surfel.train import photos


@pytest.mark.parametrize(("count", "home"), [(20, "meta"), (2000, "cpu")])
def test_photos_that_do_not_fit_on_the_device_stay_on_the_host(monkeypatch, count, home):
    monkeypatch.setattr(photos, "_memory", lambda device: 16 * 2**30)
    pinned = []  # real pinning takes a GPU's driver
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda image: pinned.append(image) or image)
    images = photos.DeviceImages([torch.empty(1200, 1600, 3, dtype=torch.uint8)] * count, torch.device("meta"))
    assert {image.device.type for image in images.stored} == {home}
    assert images[count - 1].device.type == "meta" and images[0].shape == (1200, 1600, 3)
    assert len(pinned) == (2 if home == "cpu" else 0)
