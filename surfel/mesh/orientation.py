"""Which way a surfel faces. Its normal has no sign until the cameras that see it give it one."""

import numpy as np

from surfel.mesh.frames import Frames


def facing(points: np.ndarray, normals: np.ndarray, frames: Frames, tolerance: float) -> np.ndarray:
    """(N,): 1 where the normal points to the cameras that see the point, -1 where away, and 0 if none does.

    A view sees a point that is within `tolerance` of the depth rendered at its pixel. Its vote is the stronger the
    closer and the more head-on, so that the two sides of a sheet thinner than the tolerance still come out right.
    """
    votes, columns = np.zeros(len(points)), np.ascontiguousarray(points.T)
    for frame in frames:
        from_eye = columns - frame.camera.centre.numpy()[:, None]
        seen, x, y, z = frame.project(from_eye)
        closeness = np.maximum(1 - np.abs(frame.depth[y.astype(np.intp), x.astype(np.intp)] - z) / tolerance, 0)
        rays = from_eye[:, seen]
        votes[seen] -= closeness * np.einsum("in,ni->n", rays, normals[seen]) / np.linalg.norm(rays, axis=0)
    return np.sign(votes)
