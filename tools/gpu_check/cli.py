"""The command line. Like the runner, it needs only the standard library."""

import argparse
import sys
from pathlib import Path

import gpu_check
from gpu_check import files, rehearsal
from gpu_check.plan import COMMANDS, FILES
from gpu_check.runner import Runner


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 tools/gpu_check", description=gpu_check.__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    staging = commands.add_parser("files", help=f"on a machine with a network: stage wheels and data in {FILES.name}/")
    staging.add_argument("--python", required=True, metavar="3.N", help="the version of the GPU machine's Python")
    for name, stages in COMMANDS.items():
        names = [stage.name for stage in stages]
        command = commands.add_parser(name, help=f"on the GPU machine: {', '.join(names)}")
        command.add_argument("out", type=Path, help=f"the folder for {name}.jsonl and {name}.log")
        command.add_argument("--only", nargs="+", choices=names[1:], default=names, help="the stages after the build")
        command.add_argument("--on-cpu", action="store_true", help="try the CPU's narrow kernels, at tiny sizes")
    commands.add_parser("rehearse", help="stage the files, and run both commands --on-cpu in a Python as bare as that")
    options = parser.parse_args()

    if options.command == "files":
        files.stage(FILES, options.python)
    elif options.command == "rehearse":
        rehearsal.rehearse()
    else:
        if not FILES.is_dir():
            sys.exit(f"Error: {FILES} is missing. `make gpu-files` stages it, on a machine with a network.")
        build, *others = COMMANDS[options.command]
        chosen = [stage for stage in others if stage.name in options.only]
        runner = Runner(options.out.resolve() / options.command, options.on_cpu)
        sys.exit(0 if runner.run(build, chosen) else 1)
