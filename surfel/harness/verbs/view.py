"""Look at a run's colour, depth, normals and mesh in a browser, or at two runs side by side under one camera."""

import argparse
from importlib.util import find_spec

from surfel.errors import SurfelError
from surfel.harness.verbs.options import add_plugins


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="It listens on 127.0.0.1 only.")
    parser.add_argument("run", metavar="RUN", help="a run's folder, or a folder that holds only one run")
    parser.add_argument("other", nargs="?", metavar="RUN2", help="another of the same scene, shown on the right")
    parser.add_argument("--port", type=int, default=8080, help="default: 8080, or the next that is free")
    parser.add_argument("--device", default="auto", help="auto, cpu, cuda or cuda:N")
    add_plugins(parser)
    options = parser.parse_intermixed_args(arguments)
    if not 0 <= options.port <= 65535:
        parser.error("--port must be 0 to 65535")
    if not find_spec("viser"):
        raise SurfelError(
            "The viewer needs viser, which is the extra `view`. Install it with: pip install 'viser>=1.1'"
        )

    from surfel.harness.store.result import MESH
    from surfel.harness.store.sweep import find_run

    runs = [find_run(text) for text in (options.run, options.other) if text is not None]

    from surfel.harness.verbs.drawing import reconstruction_of
    from surfel.view.server import HOST, Viewer

    viewer = Viewer([reconstruction_of(run, options.device, options.plugins) for run in runs], options.port)
    if len({run.settings.data.folder for run in runs}) > 1:
        print("The runs are of different scenes. The camera starts in the first, and may miss the second.")
    for run in runs:
        if not run.has(MESH):
            print(f"{run.folder} has no {MESH}, so the mesh is not on offer.")
    print(f"Open http://{HOST}:{viewer.port} in a browser. Ctrl-C ends the viewer.")
    print(f"From another machine, first run there: ssh -N -L {viewer.port}:{HOST}:{viewer.port} THIS_HOST", flush=True)
    viewer.serve()
