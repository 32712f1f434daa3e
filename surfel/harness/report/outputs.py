"""Writes a report's files, and never overwrites or deletes one that the user wrote or edited."""

import logging
import os
import re
import shutil
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

from surfel.files import replacing, write_text

_PLACES = ("table.*", "report.*", "tables*/*", "figures*/*")
# The first version kept no record, so its files are known by their form.
_FORMS = {
    "table": {
        "table.md": rb"\|.* status {3,}\|\n\|:?-.*\n(.*\| (done|failed|unfinished).*\n)+(\n(Dist|F1, |lpips_).*\n)*",
        "table.csv": rb".*status\r\n(.*(done.*|failed|unfinished)\r\n)+",
    },
    "report": {
        "report.md": rb"# .*\n\n## Summary\n(\n|(## |\||Mean|Protocol|The diff|No publ|Quoted|\d+ of|\xe2\x80).*\n)+",
        "report.tex": rb"% Needs \\usepackage\{booktabs, graphicx\}(?s:.*)\\end\{table\*\}\n",
        "report.csv": rb"(row,scene,metric,mean,sd,n,complete,mixed.*)?\n(.*,(True|False).*\n)*",
    },
    "page": {
        "report.html": rb"(?s)<!DOCTYPE html>.*runs done\. Click a heading.*</html>",
        "figures/*.png": rb"(?s).PNG.{12}\0\0\x07\xd0.*Matplotlib.*",
        "figures/*.pdf": rb"(?s)(?!.*CreationDate)%PDF.*Matplotlib.*",
    },
}

logger = logging.getLogger(__name__)


class Outputs:
    """A group of files that are written together: table, report or page. A hidden record holds their digests."""

    def __init__(self, folder: Path, group: str) -> None:
        self.folder, self._record = folder, folder / f".{group}.sha256"
        self._lines = self._record.read_text(errors="replace").splitlines() if self._record.exists() else []
        candidates = [path for pattern in _PLACES for path in folder.glob(pattern)]
        recorded = [path for path in candidates if any(line[66:] == self._name(path) for line in self._lines)]
        self._ours = [path for path in recorded if self._line(path) in self._lines]
        self._left = dict.fromkeys((path for path in recorded if path not in self._ours), "It is out of date.")
        self._written: list[Path] = []
        if not self._record.exists():
            self._adopt(group)

    def unchanged(self, fingerprint: str) -> list[Path]:
        """The group's files, if they were written for this fingerprint and are all intact."""
        intact = len(self._ours) == sum(not line.startswith("#") for line in self._lines)
        return self._ours if intact and f"# {fingerprint}" in self._lines else []

    def write(self, name: str, content: bytes) -> Path:
        """If the name is the user's, the file goes beside it, as report.surfel.tex does beside report.tex."""
        path = wanted = self.folder / name
        while os.path.lexists(path.parent) and not path.parent.is_dir():
            path = path.parent.with_name(f"{path.parent.name}.surfel") / path.name
        while os.path.lexists(path) and path not in self._ours and self._line(path) != self._line(path, content):
            path = path.with_suffix(f".surfel{path.suffix}")
        self._left.pop(path, None)
        if path != wanted:
            self._left[wanted] = f"The new one is {self._name(path)}."
        if self._line(path) != (line := self._line(path, content)):
            # Recorded first, or a process that is killed here would leave a file that looks edited.
            self._save([*(old for old in self._lines if not old.startswith("#")), line])
            with replacing(path) as temporary:
                temporary.write_bytes(content)
        self._written.append(path)
        return path

    def finish(self, fingerprints: Iterable[str] = ()) -> None:
        """Removes those of our files that were not written again, and names the user's that were left alone."""
        for path in set(self._ours) - set(self._written):
            path.unlink(missing_ok=True)
        self._save([*map(self._line, self._written), *(f"# {fingerprint}" for fingerprint in fingerprints)])
        for path, remark in self._left.items():
            logger.warning("%s was written or edited by someone else, so it is left as it is. %s", path, remark)

    def _adopt(self, group: str) -> None:
        found = [(path, form) for name, form in _FORMS[group].items() for path in self.folder.glob(name)]
        found = [(path, form) for path, form in found if path.is_file() and re.fullmatch(form, path.read_bytes())]
        for path, _ in found:
            if group != "page":
                # Tables were written within a moment of each other. A copy is kept, in case an edit goes unnoticed.
                if any(path.stat().st_mtime > other.stat().st_mtime + 2 for other, _ in found):
                    continue
                shutil.copyfile(path, path.with_name(f".{path.name}.old"))
            self._ours.append(path)
        self._save(list(map(self._line, self._ours)))

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self.folder))

    def _line(self, path: Path, content: bytes | None = None) -> str:
        """As sha256sum prints it. Empty for all but a plain file."""
        if content is None and (path.is_symlink() or not path.is_file()):
            return ""
        return f"{sha256(path.read_bytes() if content is None else content).hexdigest()}  {self._name(path)}"

    def _save(self, lines: list[str]) -> None:
        if lines != self._lines:
            write_text(self._record, "".join(f"{line}\n" for line in lines))
            self._lines = lines
