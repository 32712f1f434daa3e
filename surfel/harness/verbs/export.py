"""Write a run's mesh, its splats or a turntable video for other programs, in the input's coordinates."""

import argparse
import math
from pathlib import Path

from surfel.errors import SurfelError
from surfel.harness.verbs.options import add_plugins

SUFFIXES = {"mesh": (".glb", ".obj", ".ply"), "splats": (".ply", ".spz"), "video": (".mp4",)}
DEFAULT_NAMES = {"mesh": "mesh.glb", "splats": "splats.ply", "video": "turntable.mp4"}
MODES = ("colour", "depth", "normals", "mesh")
MAX_VIDEO_WIDTH = 8192
DEFAULT_TEXTURE, LEAST_TEXTURE, MOST_TEXTURE = 2048, 64, 4096


def main(arguments: list[str]) -> None:
    options = _parse(arguments)

    from surfel.harness.store.result import MESH, MODEL
    from surfel.harness.store.sweep import find_run
    from surfel.harness.verbs import exports

    run = find_run(options.run)
    files = {kind: file.expanduser() for kind in SUFFIXES if (file := getattr(options, kind))}
    if not files:
        wanted = ["mesh"] if run.has(MESH) or options.faces or options.texture else []
        if run.has(MODEL) or not wanted:
            wanted += ["splats", "video"]
        files = {kind: run.folder / "export" / DEFAULT_NAMES[kind] for kind in wanted}
    for flag, kind in {"faces": "mesh", "texture": "mesh", "show": "video", "size": "video", "frames": "video"}.items():
        if getattr(options, flag) and kind not in files:
            raise SurfelError(f"--{flag} is for the {kind}. Add --{kind} FILE.")
    if options.up and not any(file.suffix.lower() in (".glb", ".mp4") for file in files.values()):
        raise SurfelError("--up is for a .glb and the video. Other files keep the input's axes.")
    exports.check_targets(list(files.values()))
    box = exports.box_of(options.crop) if options.crop else None
    exporter = exports.Exporter(run, box, options.up, options.device, options.plugins)
    modes, size = options.show or ["colour", "mesh" if run.has(MESH) else "normals"], options.size or 720
    if len(modes) * size > MAX_VIDEO_WIDTH:
        raise SurfelError(f"{len(modes)} panes of {size} pixels are more than a video's limit of {MAX_VIDEO_WIDTH}.")

    if "mesh" in files:
        print(exporter.mesh(files["mesh"], options.faces, options.texture), flush=True)
    if "splats" in files:
        print(exporter.splats(files["splats"]), flush=True)
    if "video" in files:
        print(exporter.video(files["video"], modes, size, options.frames or 180))


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"With no file named, it writes {', '.join(DEFAULT_NAMES.values())} in RUN/export/."
    )
    parser.add_argument("run", metavar="RUN", help="a run's folder, or a folder that holds only one run")
    parser.add_argument("--mesh", type=Path, metavar="FILE", help="a .glb, .obj or .ply")
    parser.add_argument("--splats", type=Path, metavar="FILE", help="a .ply or .spz that viewers of 3D Gaussians open")
    parser.add_argument("--video", type=Path, metavar="FILE", help="an .mp4")
    corners = ("X0", "Y0", "Z0", "X1", "Y1", "Z1")
    parser.add_argument("--crop", type=float, nargs=6, metavar=corners, help="keep only what is inside this box")
    parser.add_argument("--faces", type=int, metavar="N", help="decimate the mesh to at most this many")
    parser.add_argument(
        "--texture", type=int, metavar="PIXELS",
        help=f"its side, or 0 for vertex colours; default: {DEFAULT_TEXTURE} for a .glb or .obj with --faces",
    )  # fmt: skip
    parser.add_argument(
        "--up", type=float, nargs=3, metavar=("X", "Y", "Z"), help="for a .glb and the video; default: estimated"
    )
    parser.add_argument("--show", nargs="+", choices=MODES, help="the video's panes; default: colour mesh")
    parser.add_argument("--size", type=int, metavar="PIXELS", help="a pane's longer side; default: 720")
    parser.add_argument("--frames", type=int, metavar="N", help="at 30 a second; default: 180")
    parser.add_argument("--device", default="auto", help="for the video: auto, cpu, cuda or cuda:N")
    add_plugins(parser)
    options = parser.parse_args(arguments)
    for flag, least in {"faces": 4, "size": 16, "frames": 1}.items():
        if (value := getattr(options, flag)) is not None and value < least:
            parser.error(f"--{flag} must be at least {least}")
    if options.up and not 0 < math.hypot(*options.up) < math.inf:
        parser.error("--up takes a direction, such as 0 0 1")
    is_ply = options.mesh and options.mesh.suffix.lower() == ".ply"
    if options.texture and is_ply:
        parser.error("--texture is for a .glb or an .obj")
    if options.texture and not LEAST_TEXTURE <= options.texture <= MOST_TEXTURE:
        parser.error(f"--texture must be from {LEAST_TEXTURE} to {MOST_TEXTURE}, or 0")
    if options.texture is None and options.faces and not is_ply:
        options.texture = DEFAULT_TEXTURE
    for kind, suffixes in SUFFIXES.items():
        if (file := getattr(options, kind)) and file.suffix.lower() not in suffixes:
            parser.error(f"--{kind} takes a file that ends in {' or '.join(suffixes)}, not {file}")
    return options
