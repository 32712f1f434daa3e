"""Reading ground truth so that each fault names its file."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from scipy.io.matlab import MatReadError

from surfel.errors import SurfelError
from surfel.ply import AXES, read_columns, read_vertices

RELEASE_PAGE = "https://github.com/hbb1/2d-gaussian-splatting"


def require_files(sources: dict[Path, str], *advice: str) -> None:
    """`sources` says where each file is published."""
    missing = [f"  {path} (in {source})" for path, source in sources.items() if not path.exists()]
    if missing:
        heading = "Scoring needs these missing files; until=mesh runs without them:"
        raise SurfelError("\n".join([heading, *missing, *advice]))


def read_cloud(path: Path) -> np.ndarray:
    """(N, 3) float64."""
    points = read_columns(path, read_vertices(path), AXES)
    with reading(path):
        return finite(points, "a point", -1, 3)


def finite(values: np.ndarray, name: str, *shape: int) -> np.ndarray:
    """As float64: DTU stores BB and Res as small integers, which would overflow."""
    values = values.astype(np.float64, copy=False).reshape(shape)
    if not np.isfinite(values).all():
        raise ValueError(f"{name} is not finite")
    return values


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Names the file in whatever json, numpy, scipy and Pillow raise about a damaged one."""
    try:
        yield
    except KeyError as error:
        raise SurfelError(f"{path} lacks an entry: {error.args[0]}.") from error
    except (
        OSError, EOFError, ValueError, TypeError, IndexError, SyntaxError, NotImplementedError,
        BadZipFile, MatReadError, zlib.error,
    ) as error:  # fmt: skip
        raise SurfelError(f"Cannot read {path}: {str(error).rstrip('.')}.") from error
