"""The command line: `surfel VERB` once installed, and `python bench/VERB.py` in a checkout."""

import atexit
import gc
import sys
from importlib import import_module

from surfel.errors import SurfelError
from surfel.harness.process import set_up_process

VERBS = {
    "run": "train, mesh and score one run or a sweep",
    "score": "score anybody's mesh or surfels",
    "status": "show what has become of the runs of each sweep",
    "report": "rebuild the tables and the page of each sweep",
    "diff": "show the settings, data and source in which two runs differ",
    "gc": "list, or free, what the store holds that no sweep uses",
    "export": "write a run's mesh, splats or turntable video for other programs",
    "view": "look at one run in a browser, or at two side by side",
    "track": "upload a sweep to W&B, or create its dashboard",
    "speed": "time the kernels and a whole training step",
}


def main(arguments: list[str] | None = None) -> None:
    verb, *rest = (sys.argv[1:] if arguments is None else arguments) or [""]
    if verb not in VERBS:
        print("usage: surfel VERB [--help]", *(f"  {name:8}{job}" for name, job in VERBS.items()), sep="\n")
        sys.exit(0 if verb in ("-h", "--help") else 2)
    run_verb(verb, rest)


def run_verb(verb: str, arguments: list[str] | None = None) -> None:
    set_up_process()
    atexit.register(gc.freeze)  # or the last collection would walk through all of torch, for half a second
    try:
        import_module(f"surfel.harness.verbs.{verb}").main(sys.argv[1:] if arguments is None else arguments)
    except (SurfelError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
