"""The pictures that the page compares: every row on every scene, from as many views as a small file has room for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from tqdm import tqdm

from surfel.harness.report.page.pictures import Album, RunPictures, ScenePictures
from surfel.harness.report.page.section import Section, row_colors
from surfel.harness.report.page.views import named_view, spread_views
from surfel.harness.store.result import MESH, MODEL
from surfel.harness.store.sweep import Run
from surfel.scene import Scene

CACHE = ".pictures"
KINDS = {"Mesh": MESH, "Error": MESH, "Render": MODEL, "Normals": MODEL}  # the most needed first, each with its file
PLANS = [(4, 4), (4, 3), (3, 3), (2, 3), (1, 3), (1, 2)]  # so many kinds from so many views, the richest first
BUDGET = 11e6  # bytes of pictures. With all else, and encoded twice, the page is still under the 25 MB of a mail
LEAST_BYTES = 12e3  # that a picture counts for, so that the budget bounds the time too
MAX_CELLS = 240  # rows times scenes
QUALITY, LOW_QUALITY, MANY_CELLS = 80, 50, 48
FIGURE_ROWS, FIGURE_SCENES = 8, 4  # whose first view is drawn in every kind, whatever the plan

Pictures = dict[str, dict[str, bytes]]  # WebP, by kind and view


@dataclass
class Gallery:
    """Of one scene."""

    scene: str
    runs: dict[str, Run]  # the one that stands for each row
    views: dict[str, str] = field(default_factory=dict)  # whether each is for training or for testing, by name
    kinds: list[str] = field(default_factory=list)
    rows: dict[str, Pictures] = field(default_factory=dict)
    references: Pictures = field(default_factory=dict)  # the photo and the truth
    white: float | None = None  # the error that is drawn white
    white_is: str = ""
    unit: str = ""

    @property
    def size(self) -> float:
        """What its pictures on the page take of the budget."""
        shown = [row.get(kind, {}) for row in self.rows.values() for kind in self.kinds] + [*self.references.values()]
        return sum(max(len(picture), LEAST_BYTES) for by_view in shown for picture in by_view.values())


def draw(section: Section, plugins: Path | None) -> list[Gallery]:
    chosen = _chosen_runs(section)
    cells = sum(map(len, chosen.values()))
    album = Album(section.outputs.folder / CACHE, QUALITY if cells <= MANY_CELLS else LOW_QUALITY)
    galleries: list[Gallery] = []
    rows_left = cells + len(chosen)  # a scene's photo and truth take about as much as a row
    for scene, runs in tqdm(chosen.items(), "Pictures", unit="scene", leave=False, disable=None):
        with section.optional(f"pictures of {scene}"):
            if subjects := _opened(section, scene, runs, plugins, album):
                allowance = (BUDGET - sum(each.size for each in galleries)) / rows_left
                photographer = _Photographer(section, Gallery(scene, runs))
                galleries.append(photographer.take_all(subjects, allowance, for_figure=len(galleries) < FIGURE_SCENES))
        rows_left -= len(runs) + 1
    return galleries


def _chosen_runs(section: Section) -> dict[str, dict[str, Run]]:
    """By scene and row: the lowest finished seed that still has its files, and a mesh if any has."""
    analysis = section.analysis
    rows = section.capped(list(row_colors(analysis)), max(2, MAX_CELLS // len(analysis.scenes)), "rows")
    chosen: dict[str, dict[str, Run]] = {}
    for scene in analysis.scenes:
        for row in rows:
            runs = [x for x in analysis.runs(row, [scene]) if x in analysis.done and (x.has(MESH) or x.has(MODEL))]
            if runs:
                chosen.setdefault(scene, {})[row] = min(runs, key=lambda x: (not x.has(MESH), x.config.get("seed", 0)))
    return chosen


def _opened(
    section: Section, name: str, runs: dict[str, Run], plugins: Path | None, album: Album
) -> dict[str, RunPictures]:
    """By row. They share the scene and its truth, unless their data differ."""
    scenes: dict[str, ScenePictures] = {}
    subjects = {}
    for row, run in runs.items():
        with section.optional(f"pictures of {name}"):
            settings = run.settings_here("cpu", plugins)
            if (key := repr((settings.data, settings.train.background))) not in scenes:
                scenes[key] = ScenePictures(settings, album)
            subjects[row] = RunPictures(run, settings, scenes[key])
    return subjects


class _Photographer:
    """Fills one scene's gallery."""

    def __init__(self, section: Section, gallery: Gallery) -> None:
        self._section, self._gallery = section, gallery

    def take_all(self, subjects: dict[str, RunPictures], allowance: float, for_figure: bool) -> Gallery:
        """`allowance` is in bytes, for each row. It empties `subjects`, so that their meshes are freed one by one."""
        gallery = self._gallery
        # A row with both files shows what each kind of picture costs.
        first, *others = sorted(subjects, key=lambda row: -sum(map(gallery.runs[row].has, (MESH, MODEL))))
        scene = subjects[first].scene
        self._choose_views(scene.scene)
        self._choose_kinds(subjects[first])
        all_kinds, first_view = gallery.kinds, list(gallery.views)[:1]
        self._take(first, subjects[first], all_kinds, first_view)
        self._cut_to(allowance, gallery.rows[first])
        for row in [first, *others]:
            pictures = subjects.pop(row)
            self._take(row, pictures, gallery.kinds, list(gallery.views))
            if for_figure and row in list(gallery.runs)[:FIGURE_ROWS]:
                self._take(row, pictures, all_kinds, first_view)
        gallery.rows = {row: gallery.rows[row] for row in gallery.runs if gallery.rows.get(row)}
        gallery.kinds = [kind for kind in gallery.kinds if any(kind in row for row in gallery.rows.values())]

        gallery.references["Photo"] = {view: scene.photo(view) for view in gallery.views}
        if scene.benchmark.protocol and "Mesh" in all_kinds:
            with self._section.optional("picture of the truth"):
                gallery.references["Truth"] = {view: scene.truth(view) for view in gallery.views}
        return gallery

    def _choose_views(self, scene: Scene) -> None:
        views, most = [], PLANS[0][1]
        for name in self._section.analysis.layout.views:
            with self._section.optional(f"picture of {self._gallery.scene} from {name}"):
                views.append(named_view(scene, name))
        if not views:  # held-out views come first, and training views make up for too few
            splits = filter(None, (scene.test_views, scene.views))
            views = [view for split in splits for view in spread_views(split, most)][:most]
        self._gallery.views = {view.name: "test" if view in scene.test_views else "training" for view in views}

    def _choose_kinds(self, pictures: RunPictures) -> None:
        """All rows share one scale of the error."""
        gallery, benchmark = self._gallery, pictures.scene.benchmark
        kinds = [kind for kind, file in KINDS.items() if any(run.has(file) for run in gallery.runs.values())]
        if "Error" in kinds and benchmark.protocol:
            with self._section.optional("error picture"):
                gallery.white = benchmark.threshold or pictures.median_error(next(iter(gallery.views)))
                gallery.white_is = "the F1 distance" if benchmark.threshold else "the median error of one row"
                gallery.unit = benchmark.unit or "scene units"
        gallery.kinds = [kind for kind in kinds if kind != "Error" or gallery.white]

    def _cut_to(self, allowance: float, sample: Pictures) -> None:
        gallery = self._gallery
        if "Mesh" in sample and "Error" not in sample:  # the scene gives no distances
            gallery.kinds = [kind for kind in gallery.kinds if kind != "Error"]
        costs = [max([LEAST_BYTES, *map(len, sample.get(kind, {}).values())]) for kind in gallery.kinds]
        # The views that the user named are all drawn.
        named = len(gallery.views) * bool(self._section.analysis.layout.views)
        plans = [(kinds, named or views) for kinds, views in PLANS]
        fitting = [(kinds, views) for kinds, views in plans if views * sum(costs[:kinds]) <= allowance]
        kinds, views = fitting[0] if fitting else plans[-1]
        if kinds < len(gallery.kinds):
            self._section.note("Some kinds of picture are left out, to keep the page small. Fewer rows have them all.")
        gallery.kinds, gallery.views = gallery.kinds[:kinds], dict(list(gallery.views.items())[:views])

    def _take(self, row: str, pictures: RunPictures, kinds: list[str], views: list[str]) -> None:
        gallery = self._gallery
        draw: dict[str, Callable[[str], bytes]] = {
            "Mesh": pictures.mesh,
            "Error": partial(pictures.error, white=gallery.white or 1),
            "Render": pictures.render,
            "Normals": pictures.normals,
        }
        found = gallery.rows.setdefault(row, {})
        for kind in (kind for kind in kinds if gallery.runs[row].has(KINDS[kind])):
            for view in views:
                with self._section.optional(f"{kind.lower()} picture"):
                    picture = draw[kind](view)
                    found.setdefault(kind, {})[view] = picture
