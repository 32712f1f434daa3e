"""The files and modules that a user's part may read, beyond what it imports."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from surfel.digest import digest
from surfel.files import cache_folder
from surfel.parts import chosen_parts, is_ours, module_name
from surfel.settings import Settings


def part_files(kind: str, name: str, settings: Settings) -> list[Path]:
    """Those in a folder of its name beside it, and those that its options name, but for any that it writes itself."""
    files: list[Path] = []
    for place in filter(os.path.exists, _places(kind, name, settings)):  # pathlib raises on a text that is no path
        inside = sorted(path for path in place.rglob("[!.]*") if path.suffix not in (".py", ".pyc"))
        files += filter(Path.is_file, [place, *inside])
    return [file for file in files if not _mark(kind, name, file).exists()]


def note_written_files(settings: Settings) -> None:
    """From now on this process marks those of such files that it opens to write, such as a log, as no inputs."""
    if places := {(*part, place) for part in chosen_parts(settings) for place in _places(*part, settings)}:
        _watched_places().update(places)


@cache
def _watched_places() -> set[tuple[str, str, Path]]:
    """Each with its part's kind and name. One hook watches them all, since a hook can never be removed."""
    places: set[tuple[str, str, Path]] = set()

    def note(event: str, details: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(details[0], str | Path) and details[2] & (os.O_WRONLY | os.O_RDWR):
            file = Path(details[0]).absolute()
            for kind, name, _ in [each for each in tuple(places) if file.is_relative_to(each[2])]:
                with suppress(OSError):
                    _mark(kind, name, file).mkdir(parents=True, exist_ok=True)

    sys.addaudithook(note)
    return places


def _places(kind: str, name: str, settings: Settings) -> list[Path]:
    if not settings.plugins or is_ours(kind, name):
        return []
    texts = map(os.path.expanduser, _texts(chosen_parts(settings)[kind, name].options))
    # A bare word may match a folder by chance, and the current folder holds the results too.
    named = [Path(text).absolute() for text in texts if "/" in text or not os.path.isdir(text)]  # noqa: PTH112
    return [settings.plugins / kind / name, *(path for path in named if not Path.cwd().is_relative_to(path))]


def _mark(kind: str, name: str, file: Path) -> Path:
    return cache_folder() / "written" / digest([kind, name, str(file)])


def part_modules(kind: str, name: str, settings: Settings) -> Iterator[str]:
    """Its own, and any that it may import because an option names it, as `_target_: mylab.Net` does."""
    yield module_name(kind, name)
    for text in _texts(chosen_parts(settings)[kind, name].options):
        if len(names := text.split(".")) > 1 and all(map(str.isidentifier, names)):
            yield from accumulate(names, "{}.{}".format)


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
    elif isinstance(value, str):
        yield value
