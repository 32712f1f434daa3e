"""The command line: `surfel VERB` once installed, and `python bench/VERB.py` in a checkout."""

import logging
import sys
from importlib import import_module

from surfel.errors import SurfelError
from surfel.harness.process import tune_process

VERBS = {
    "run": "train, mesh and score one run or a sweep",
    "speed": "time the kernels and a whole training step",
}


def main() -> None:
    verb = sys.argv[1] if len(sys.argv) > 1 else None
    if verb not in VERBS:
        print("usage: surfel VERB [--help]", *(f"  {name:8}{job}" for name, job in VERBS.items()), sep="\n")
        sys.exit(0 if verb in ("-h", "--help") else 2)
    run_verb(verb, sys.argv[2:])


def run_verb(verb: str, arguments: list[str] | None = None) -> None:
    tune_process()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("surfel").setLevel(logging.INFO)
    try:
        import_module(f"surfel.harness.verbs.{verb}").main(sys.argv[1:] if arguments is None else arguments)
    except (SurfelError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        sys.exit(130)
