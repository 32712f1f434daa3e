"""The process that `harness.run` starts. It leaves the sweep's folder, or the error, in the file that it is given."""

import json
import sys
from pathlib import Path

from surfel.errors import SurfelError
from surfel.harness.process import set_up_process
from surfel.harness.verbs import run

if __name__ == "__main__":
    set_up_process()
    try:
        sweep = run.start(sys.argv[2:])
        answer = {"folder": sweep and str(sweep.folder)}
    except (SurfelError, OSError) as error:
        answer = {"error": str(error)}
    Path(sys.argv[1]).write_text(json.dumps(answer))
