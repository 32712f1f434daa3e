import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def capture(tmp_path):
    """A COLMAP text scene: two 40x30 photos, an off-centre principal point, two points."""
    (tmp_path / "images").mkdir()
    for name in ("a.png", "b.png"):
        Image.fromarray(np.full((30, 40, 3), 90, np.uint8)).save(tmp_path / "images" / name)
    model = tmp_path / "sparse/0"
    model.mkdir(parents=True)
    (model / "cameras.txt").write_text("7 PINHOLE 40 30 50 60 12 18\n")
    (model / "images.txt").write_text("9 1 0 0 0 0 0 3 7 b.png\n\n4 1 0 0 0 1 0 3 7 a.png\n\n")
    (model / "points3D.txt").write_text("1 1 2 3 10 20 30 0.5\n8 4 5 6 40 50 60 0.5 9 0 4 1\n")
    return tmp_path
