"""Runs that are written by hand with whole settings, and the page that they give."""

import base64
import copy
import io
import json
from functools import cache
from html.parser import HTMLParser

import numpy as np
from PIL import Image

from surfel import configure
from surfel.config.schema import plain
from surfel.harness.report.build import save_report
from surfel.harness.store.result import Result
from surfel.harness.store.sweep import Run, Sweep


@cache
def config_of(*overrides):
    return plain(configure(*overrides))


def add_run(sweep, row, chamfer=1.0, scene="teapot", seed=0, failure=None, name=None, overrides=(), **data):
    """Writes a run's result and curves, and returns its folder."""
    folder = sweep / (name or f"run{len(list(sweep.glob('*'))):03}")
    settings = copy.deepcopy(config_of(*overrides)) | {"seed": seed}
    settings["data"] |= {"scene": scene, **data}
    result = Result(status="failed" if failure else "done", reason=failure, axes={"row": row}, config=settings)
    result.provenance = {"commit": "c0ffee", "overrides": [f"seed={seed}"]}
    if not failure:
        result.protocol = None if data.get("kind") == "folder" else "dtu"
        result.surfels, result.seconds = 100, {"train": 61.5}
        result.metrics = {"chamfer": chamfer}
        result.curves = {"distance": [1, 2], "precision": [0.5, 0.9], "recall": [0.25 * seed, 0.8]}
    result.save(folder)
    (folder / "curves.csv").write_text(f"step,surfels,photometric\n50,10,{chamfer}\n100,20,0.1\n")
    return folder


def plan_sweep(folder, layout, missing=()):
    """Gives the folder a manifest of its results, and of a run of each `missing` row that has none."""
    runs = Sweep.load(folder).runs
    runs += [Run(folder / row, {"row": row}, [f"{row}=1"], runs[0].config, {}, {}, []) for row in missing]
    Sweep(folder, runs, layout).save()


class Page(HTMLParser):
    def __init__(self, folder):
        super().__init__()
        self.tags, self.addresses, self.texts = [], [], []
        self.path = save_report(Sweep.load(folder)).page
        self.html = self.path.read_text(encoding="utf-8")
        self.feed(self.html)
        self.text = " ".join(self.texts)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.addresses += [value for name, value in attributes if name in ("href", "src")]

    def handle_data(self, data):
        self.texts.append(data.strip())

    @property
    def scenes(self):
        """What compare.js is given of each, by name."""
        return {scene["name"]: scene for scene in self._gallery["scenes"]} if self._gallery else {}

    def pictures(self, name, kind=None, scene=None):
        """Those of a row, the truth or the photo, by default of the first scene: (H, W, 3) or None for each view."""
        scene = self.scenes[scene] if scene else self._gallery["scenes"][0]
        rows = {row["name"]: row["pictures"] for row in scene["rows"]}
        numbers = rows[name][kind] if kind else scene["references"][name]
        return [None if number is None else decoded(self._gallery["pictures"][number]) for number in numbers]

    @property
    def _gallery(self):
        return next((json.loads(text) for text in self.texts if text.startswith('{"pair"')), None)


def decoded(text):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(text))).convert("RGB"), int)
