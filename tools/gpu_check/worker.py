"""One stage, in the process that the runner starts for it."""

import faulthandler
import signal
import sys
from importlib import import_module
from pathlib import Path


def main(stage: str, function: str, results: str, *flags: str) -> None:
    faulthandler.enable()
    faulthandler.register(signal.SIGTERM, chain=True)
    # The import hook of an editable installation would hide what was built here.
    sys.meta_path[:] = [finder for finder in sys.meta_path if "surfel" not in type(finder).__module__]

    from gpu_check.job import Job

    job = Job(stage, Path(results), on_cpu="--on-cpu" in flags)
    module, name = function.split(".")
    if module != "build":  # which must not import surfel before it is built
        import_module("surfel.harness.process").set_up_process()
    getattr(import_module(f"gpu_check.{module}"), name)(job)
    sys.exit(job.has_failed)


if __name__ == "__main__":
    main(*sys.argv[1:])
