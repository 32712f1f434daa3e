"""What a model's PLY file says of itself in its comments, which other programs ignore."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from surfel import ply
from surfel.errors import SurfelError
from surfel.settings import Color, Raster
from surfel.splat_file import refuse_packed

FORMAT = 1


@dataclass(frozen=True)
class Header:
    raster: Raster | None = None  # the rules that it was trained with
    background: Color | None = None
    poses: str | None = None  # the digest of the poses that set its coordinates, where we found them
    extras: dict[str, list[int]] = field(default_factory=dict)  # the shape of a row of each extra tensor
    filter_variance: float | None = None  # all that the first files say of their rules

    def comments(self) -> str:
        lines = {
            "format": FORMAT,
            "poses": self.poses,
            "raster": self.raster and json.dumps(asdict(self.raster)),
            "background": self.background and json.dumps(self.background),
            "extras": self.extras and json.dumps(self.extras),
        }
        return "\n".join(f"surfel {name} {text}" for name, text in lines.items() if text)

    @classmethod
    def read(cls, path: Path) -> Self:
        refuse_packed(path)
        words = (line.split(" ", 2) for line in ply.read_comments(path))
        lines = {line[1]: line[2] for line in words if len(line) == 3 and line[0] == "surfel"}
        if lines.get("format", str(FORMAT)) != str(FORMAT):
            raise SurfelError(f"{path} is of format {lines['format']}. Was it written by a newer version of surfel?")
        try:
            raster, background = (json.loads(lines.get(name, "null")) for name in ("raster", "background"))
            # The first files left both to the result of their run.
            if lines and not raster and path.name == "surfels.ply" and path.with_name("result.json").is_file():
                config = json.loads(path.with_name("result.json").read_bytes())["config"]
                raster, background = config["raster"], [config["train"]["background"] == "white"] * 3
            red, green, blue = map(float, background or (0, 0, 0))
            return cls(
                raster and Raster(**raster),
                background and (red, green, blue),
                lines.get("poses"),
                {name: list(map(int, shape)) for name, shape in json.loads(lines.get("extras", "{}")).items()},
                float(lines["filter"].removeprefix("variance ")) if "filter" in lines else None,
            )
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise SurfelError(f"Cannot read how {path} was trained: {error}.") from error
