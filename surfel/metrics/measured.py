"""Scoring against a scanned or fused mesh, which may be partial: only what two views observed of it counts."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from surfel.camera import Camera
from surfel.errors import SurfelError
from surfel.mesh.mesh import Mesh
from surfel.metrics.scores import Scores, f_score
from surfel.metrics.surface import Surface

# The protocol. Lengths are in multiples of tau.
MIN_VIEWS = 2
REFERENCE_MARGIN = 1
MESH_MARGIN = 3
CAP = 5

SAMPLES = 250_000  # observed ones wanted of each surface: the standard error of a share is then at most 0.001
ROUND_SAMPLES = 100_000
MAX_ROUNDS = 80  # where little of a surface is observed
PROBES = 10_000

# What is taken for a mistake of units or coordinates, in multiples of the size of the reference's observed part.
TAU_RANGE = (1e-5, 1 / CAP)
MIN_MESH_SIZE = 0.02
MAX_GAP = 0.1
MIN_PARALLAX = 0.01  # the spread of the cameras over their distance from the reference
MIN_PIXELS = 8  # across the reference, in the view that shows it largest
CHANCE_F1 = 0.05  # two unrelated surfaces that cross score less

_HINT = "in the coordinates and units of the scene's cameras?"


class Reference:
    """Measured geometry that meshes are scored against.

    All is in the input's coordinates and units. The cameras are at the photos' size on disk, so that a score does not
    depend on the size that was trained at. `tau` is the distance under which a point counts as right.
    """

    def __init__(self, mesh: Mesh, cameras: Sequence[Camera], tau: float) -> None:
        if not 0 < tau < np.inf:
            raise SurfelError(f"tau must be a positive distance, not {tau:g}.")
        if len(cameras) < MIN_VIEWS:
            raise SurfelError(f"Scoring needs at least {MIN_VIEWS} views, and the scene has {len(cameras)}.")
        given = Surface(mesh.vertices.astype(np.float64), mesh.faces)
        if not given.area > 0:
            raise SurfelError("The reference has no faces. If it is a point cloud, make a mesh of it first.")

        # Inside, the reference is centred and of unit size, so that float32 holds it wherever it is.
        probes = given.sample(PROBES, np.random.default_rng(0))
        self._origin, self._unit = np.median(probes, axis=0), _size(probes)
        self._surface = Surface(self._local(given.vertices), mesh.faces)
        self._cameras, self._tau = list(cameras), tau
        self._eyes = self._local(np.array([camera.centre.numpy() for camera in cameras]))
        self._samples = self._observed_samples(self._surface, REFERENCE_MARGIN, seed=1)
        self._check_reference()

    def score(self, mesh: Mesh) -> Scores:
        """F1, precision and recall at tau, and the mean distances, each capped at 5 tau."""
        whole = Surface(self._local(mesh.vertices), mesh.faces)
        surface = whole.clipped(*self._observable_box())
        points = self._observed_samples(surface, MESH_MARGIN, seed=2)
        cap = CAP * self._tau
        to_truth = self._capped_distances(points)
        to_mesh = np.minimum(surface.touching(*self._box_within_cap).distances(self._samples) * self._unit, cap)
        shares = f_score(to_truth, to_mesh, self._tau)
        if shares["f1"] < CHANCE_F1:
            gaps = self._surface.distances(points) * self._unit, surface.distances(self._samples) * self._unit
            self._check_placement(whole, gaps)
        accuracy, completion = float(to_truth.mean()) if len(points) else cap, float(to_mesh.mean())
        means = {"chamfer": (accuracy + completion) / 2, "accuracy": accuracy, "completion": completion}
        return Scores(shares | means, points * self._unit + self._origin, to_truth, to_mesh, self._tau)

    def distances(self, points: np.ndarray) -> np.ndarray:
        """(N,), to the reference's surface and capped at 5 tau. NaN where two views did not observe the point."""
        local = self._local(points)
        observed = self._observed(local, MESH_MARGIN)
        distances = np.full(len(points), np.nan)
        distances[observed] = self._capped_distances(local[observed])
        return distances

    def _capped_distances(self, points: np.ndarray) -> np.ndarray:
        """Far points are much the slowest to search for, and their distance is known."""
        low, high = self._box_within_cap
        near = ((points >= low) & (points <= high)).all(axis=1)
        distances = np.full(len(points), np.inf)
        distances[near] = self._surface.distances(points[near]) * self._unit
        return np.minimum(distances, CAP * self._tau)

    @cached_property
    def _box_within_cap(self) -> tuple[np.ndarray, np.ndarray]:
        """Holds all that is within the cap of the reference, with room for rounding."""
        slack = 1.1 * CAP * self._tau / self._unit
        return self._surface.vertices.min(axis=0) - slack, self._surface.vertices.max(axis=0) + slack

    def _local(self, points: np.ndarray) -> np.ndarray:
        return (points - self._origin) / self._unit

    def _observed_samples(self, surface: Surface, margin: float, seed: int) -> np.ndarray:
        """(N, 3). Each round covers the whole surface, so the samples are even however many rounds it takes."""
        random, rounds = np.random.default_rng(seed), [np.empty((0, 3))]
        for _ in range(MAX_ROUNDS if surface.area > 0 else 0):
            points = surface.sample(ROUND_SAMPLES, random)
            rounds.append(points[self._observed(points, margin)])
            if not 0 < sum(map(len, rounds)) < SAMPLES:
                break
        return np.concatenate(rounds)

    def _observed(self, points: np.ndarray, margin: float) -> np.ndarray:
        """(N,) bool. Only the rays of pixels that points fall in are cast, so the photos' size costs nothing."""
        views = np.zeros(len(points), np.int8)
        pending, columns = np.arange(len(points)), np.ascontiguousarray(points.T)
        for camera, eye in zip(self._cameras, self._eyes, strict=True):
            fx, fy, cx, cy = camera.pinhole
            rotation = camera.world_to_camera[:3, :3].numpy()
            # Not matmul: on so thin a product BLAS's threads only spin.
            x, y, depth = np.einsum("ij,jn->in", rotation, columns - eye[:, None])
            with np.errstate(divide="ignore", invalid="ignore"):
                u, v = fx * x / depth + cx, fy * y / depth + cy
            shown = np.flatnonzero((depth > 0) & (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height))
            if not len(shown):
                continue
            rays = [(np.floor(u[shown]) + 0.5 - cx) / fx, (np.floor(v[shown]) + 0.5 - cy) / fy, np.ones(len(shown))]
            hits = self._surface.first_hits(eye, np.einsum("ij,in->nj", rotation, rays))
            views[pending[shown[np.isfinite(hits) & (depth[shown] <= hits + margin * self._tau / self._unit)]]] += 1
            left = views[pending] < MIN_VIEWS
            pending, columns = pending[left], columns.compress(left, axis=1)
        return views >= MIN_VIEWS

    def _observable_box(self) -> tuple[np.ndarray, np.ndarray]:
        """Holds all that can count: what lies between the cameras and the reference, or a pixel or a margin off."""
        ends = np.vstack([self._surface.vertices, self._eyes])
        pixel = np.linalg.norm(np.ptp(ends, axis=0)) / min(min(camera.pinhole[:2]) for camera in self._cameras)
        slack = pixel + 2 * CAP * self._tau / self._unit
        return ends.min(axis=0) - slack, ends.max(axis=0) + slack

    def _check_reference(self) -> None:
        if not len(self._samples):
            raise SurfelError(f"No part of the reference is seen by {MIN_VIEWS} views. Is it {_HINT}")
        size = _size(self._samples)
        ranges = np.array([np.median(np.linalg.norm(_probes(self._samples) - eye, axis=1)) for eye in self._eyes])
        spread = float(np.linalg.norm(np.ptp(self._eyes, axis=0)))
        pixels = (size / ranges * [camera.pinhole[0] for camera in self._cameras]).max()
        if spread < MIN_PARALLAX * ranges.min() or pixels < MIN_PIXELS:
            raise SurfelError(
                f"The reference is {size * self._unit:.3g} across and {ranges.min() * self._unit:.3g} from the "
                f"cameras, which are {spread * self._unit:.3g} apart. Is it {_HINT}"
            )
        least, most = (share * size * self._unit for share in TAU_RANGE)
        if not least <= self._tau <= most:
            raise SurfelError(
                f"tau is {self._tau:g}, but the reference is {size * self._unit:.3g} across, so tau must be from "
                f"{least:.2g} to {most:.2g}. Are both in the units of the scene's cameras?"
            )

    def _check_placement(self, mesh: Surface, gaps: tuple[np.ndarray, np.ndarray]) -> None:
        """A mesh that is only partial, or only cluttered, is still close to the reference in one direction."""
        if not mesh.area > 0:
            raise SurfelError("The mesh has no faces.")
        size = _size(self._samples) * self._unit
        mesh_size = _size(mesh.sample(PROBES, np.random.default_rng(0))) * self._unit
        limit = max(MAX_GAP * size, CAP * self._tau)
        if mesh_size < MIN_MESH_SIZE * size:
            raise SurfelError(f"The mesh is {mesh_size:.3g} across, and the reference {size:.3g}. Is the mesh {_HINT}")
        if all(np.median(gap) > limit for gap in gaps if len(gap)):
            raise SurfelError(
                f"Most of the mesh is over {limit:.3g} from the reference, which is {size:.3g} across. Are both {_HINT}"
            )


def _probes(points: np.ndarray) -> np.ndarray:
    return points[:: max(1, len(points) // PROBES)]


def _size(points: np.ndarray) -> float:
    """The diagonal of the box around the points, without strays."""
    low, high = np.quantile(_probes(points), [0.01, 0.99], axis=0)
    return float(np.linalg.norm(high - low))
