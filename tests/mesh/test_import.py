import subprocess
import sys

SCRIPT = """
import sys
from surfel.mesh.open3d_check import require_open3d

open3d = require_open3d("Meshing")
assert not {"sklearn", "pandas", "open3d.ml"} & set(sys.modules)
assert not hasattr(open3d, "absent")
assert open3d.ml.__file__.startswith(open3d.__path__[0])
"""


def test_open3d_loads_its_machine_learning_only_when_that_is_used():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)
