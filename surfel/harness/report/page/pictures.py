"""Pictures of a run and of its scene's truth. They are drawn on the CPU, and kept for the next report."""

import io
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from surfel.camera import Camera
from surfel.digest import data_digest, digest, file_digest
from surfel.files import replacing
from surfel.harness.report.page.cloud import facets
from surfel.harness.report.page.views import enlarged, named_view
from surfel.harness.store.result import MESH, MODEL
from surfel.harness.store.sweep import Run
from surfel.mesh.mesh import Mesh
from surfel.mesh.tracer import Hits, Tracer
from surfel.metrics.scores import COLOR_AT
from surfel.model import Model
from surfel.pipeline import open_benchmark
from surfel.raster.maps import Maps
from surfel.settings import Settings
from surfel.view.poses import quarter_turns

_ERROR_ZOOM = 0.5  # a distance to the truth costs several times its ray
_UNOBSERVED = 90  # the grey of a surface that the protocol does not judge


class Album:
    """WebP files, named by all that they depend on."""

    def __init__(self, folder: Path, quality: int) -> None:
        self._folder, self._quality = folder, quality
        self._code = [file_digest(file) for file in sorted(Path(__file__).parent.glob("*.py"))]

    def get(self, inputs: Sequence[object], draw: Callable[[], Image.Image]) -> bytes:
        file = self._folder / f"{digest([self._code, self._quality, inputs])}.webp"
        with suppress(OSError):
            Image.open(io.BytesIO(kept := file.read_bytes())).close()  # which notices a file that is cut short
            return kept
        picture = self.encode(draw())
        with replacing(file) as temporary:
            temporary.write_bytes(picture)
        return picture

    def encode(self, image: Image.Image) -> bytes:
        image.save(content := io.BytesIO(), "WEBP", quality=self._quality, method=2)
        return content.getvalue()


class ScenePictures:
    """A scene as some runs loaded it. Views are given by name, since other runs may have it at another size."""

    def __init__(self, settings: Settings, album: Album) -> None:
        self._album, self.benchmark = album, open_benchmark(settings)
        self.scene = self.benchmark.load(settings.train.background_color)

    @cached_property
    def truth_digest(self) -> str:
        return data_digest(self.benchmark.truth_files())

    def photo(self, name: str) -> bytes:
        return self._album.encode(self._upright(name, self.fitted(name, named_view(self.scene, name).image / 255)))

    def truth(self, name: str) -> bytes:
        return self.kept(name, ["Truth", self.truth_digest], lambda: _shaded(self.cast(self._truth, name)))

    def kept(self, name: str, inputs: list[object], draw: Callable[[], Image.Image]) -> bytes:
        """The picture that `draw` gives from this view, of which `inputs` names all else that it depends on."""
        camera = self._camera(name)
        sight = [camera.flat, camera.width, camera.height, self._turns(name)]
        return self._album.get([inputs, sight], lambda: self._upright(name, draw()))

    def cast(self, tracer: Tracer, name: str, zoom: float = 1) -> Hits:
        return tracer.cast(self._camera(name, zoom))

    def fitted(self, name: str, color: torch.Tensor) -> Image.Image:
        """No larger than a mesh's picture. A browser enlarges it for nothing."""
        image, camera = Image.fromarray((255 * color.clamp(0, 1)).round().byte().numpy()), self._camera(name)
        image.thumbnail((camera.width, camera.height), Image.Resampling.LANCZOS)
        return image

    def _camera(self, name: str, zoom: float = 1) -> Camera:
        """In the input's coordinates."""
        return self.scene.frame.camera_to_input(enlarged(named_view(self.scene, name).camera, self._turns(name), zoom))

    def _upright(self, name: str, image: Image.Image) -> Image.Image:
        return image.rotate(-90 * self._turns(name), expand=True)

    def _turns(self, name: str) -> int:
        """A phone's photos may be stored, and posed, on their side."""
        return int(quarter_turns(named_view(self.scene, name).camera.world_to_camera.numpy()[None], self._up)[0])

    @cached_property
    def _up(self) -> np.ndarray:
        return self.benchmark.up(self.scene.frame.points_to_input(self.scene.points.numpy()))

    @cached_property
    def _truth(self) -> Tracer:
        surface = self.benchmark.true_surface()
        return Tracer(surface if isinstance(surface, Mesh) else facets(surface))


class RunPictures:
    """Its mesh and its model are read only if a picture has to be drawn."""

    def __init__(self, run: Run, settings: Settings, scene: ScenePictures) -> None:
        self._run, self._settings, self.scene = run, settings, scene
        self._drawing = repr((settings.raster, settings.data))  # the data decide the size that it is rendered at
        self._maps: dict[str, Maps] = {}

    def mesh(self, name: str) -> bytes:
        return self._kept(MESH, name, ["Mesh"], lambda: _shaded(self.scene.cast(self._tracer, name)))

    def error(self, name: str, white: float) -> bytes:
        def draw() -> Image.Image:
            hits, errors = self._errors(name)
            return _colored(hits, errors / white)

        return self._kept(MESH, name, ["Error", self.scene.truth_digest, white], draw)

    def median_error(self, name: str) -> float:
        _, errors = self._errors(name)
        return float(np.median(errors[errors > 0])) if (errors > 0).any() else 1

    def render(self, name: str) -> bytes:
        inputs = ["Render", self._drawing, self._settings.train.background]
        return self._kept(MODEL, name, inputs, lambda: self.scene.fitted(name, self._render(name).color))

    def normals(self, name: str) -> bytes:
        def draw() -> Image.Image:
            maps = self._render(name)
            return self.scene.fitted(name, 0.5 * (maps.alpha[..., None] - maps.normal))

        return self._kept(MODEL, name, ["Normals", self._drawing], draw)

    def _kept(self, file: str, name: str, inputs: Sequence[object], draw: Callable[[], Image.Image]) -> bytes:
        return self.scene.kept(name, [*inputs, data_digest([self._run.folder / file])], draw)

    def _errors(self, name: str) -> tuple[Hits, np.ndarray]:
        """With the (N,) distances of the hits, in the benchmark's unit. NaN is outside the observed region."""
        hits = self.scene.cast(self._tracer, name, _ERROR_ZOOM)
        return hits, self.scene.benchmark.distances(hits.points)

    def _render(self, name: str) -> Maps:
        """At the size that it was trained at, since the low-pass filter is in pixels."""
        if name not in self._maps:
            self._maps[name] = self._model.render(named_view(self.scene.scene, name))
        return self._maps[name]

    @cached_property
    def _tracer(self) -> Tracer:
        return Tracer(Mesh.load(self._run.folder / MESH))

    @cached_property
    def _model(self) -> Model:
        return Model.load(self._run.folder / MODEL, self.scene.scene, self._settings)


def _shaded(hits: Hits) -> Image.Image:
    return Image.fromarray((255 * hits.mask * hits.shades).astype(np.uint8))


def _colored(hits: Hits, errors: np.ndarray) -> Image.Image:
    """`errors` is in the unit of `COLOR_AT`. The shading is faint, so that the colours can still be read."""
    ramps = np.transpose([*COLOR_AT.values()])
    colors = np.column_stack([np.interp(errors, [*COLOR_AT], ramp) for ramp in ramps])
    colors[np.isnan(errors)] = _UNOBSERVED
    pixels = np.zeros((*hits.mask.shape, 3), np.uint8)
    pixels[hits.mask] = colors * (0.7 + 0.3 * hits.shades[hits.mask, None])
    return Image.fromarray(pixels)
