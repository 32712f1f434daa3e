import numpy as np
import pytest
from PIL import Image
from scipy.io import savemat

from surfel.metrics.dtu import TruthFiles
from surfel.ply import write_vertices
from tests.mesh.shapes import sheet


@pytest.fixture
def truth(tmp_path):
    """A 20 mm square at z = 0, above a table at z = -5, with the 200 mm cube around it observed.

    The scene's unit is 100 mm. One camera looks down z at 10 pixels a millimetre, and its mask is full.
    """
    files = TruthFiles.beside(tmp_path)
    write_vertices(files.points, ["x", "y", "z"], sheet(200, side=20).vertices)
    bounds = np.array([[-100] * 3, [100] * 3], np.int8)  # adding the margins would overflow
    savemat(files.obs_mask, {"ObsMask": np.ones((101,) * 3, bool), "BB": bounds, "Res": np.uint8(2)})
    savemat(files.plane, {"P": np.array([[0.0], [0], [1], [5]])})
    projection = [[10, 0, 0, 800], [0, 10, 0, 600], [0, 0, 0, 1], [0, 0, 0, 1]]
    np.savez(files.cameras, world_mat_0=projection, scale_mat_0=np.diag([100.0, 100, 100, 1]))
    files.masks.mkdir()
    Image.new("L", (1600, 1200), 255).save(files.masks / "000.png")
    return files
