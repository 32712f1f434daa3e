"""The manual's examples, written out as a reader would."""

import re
from pathlib import Path

import numpy as np

from tests.support import write

DOCS = Path(__file__).parents[2] / "docs"


def listings(page):
    """Each file that the page shows under its name."""
    return dict(re.findall(r"`(\S+\.(?:py|yaml))`:\n\n```\w+\n(.*?)```", (DOCS / page).read_text(), re.DOTALL))


def write_ideas(folder):
    return write(folder / "l'été, (2)", listings("extending.md")) / "ideas"


def write_labels(folder, labels):
    """`labels` maps each photo's name to its classes."""
    (folder / "labels").mkdir(parents=True)
    for name, classes in labels.items():
        np.save(folder / "labels" / Path(name).stem, np.asarray(classes, np.uint8))
