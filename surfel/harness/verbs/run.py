"""Train, mesh and score. A key with several values, as in dist=ndc_sq,l1, makes a sweep that ends in a table."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from surfel.errors import SurfelError

if TYPE_CHECKING:
    from surfel.harness.store.sweep import Sweep

_OTHER_FLAGS = {  # Hydra's, and what serves here
    ("--config-name", "-cn"): "Put the file in FOLDER/experiment/, and give --config-dir FOLDER +experiment=NAME.",
    ("--config-path", "-cp"): "--config-dir FOLDER adds your folder to ours.",
    ("--info", "-i", "--hydra-help", "--package", "-p"): "--help lists the groups, and --cfg job prints every key.",
    ("--shell-completion", "-sc"): "--help lists the groups.",
    ("--experimental-rerun",): "Repeat the command: it does only what is missing.",
}


class _Parser(argparse.ArgumentParser):
    def format_help(self) -> str:
        from surfel.config.folders import SWEEPS, default_choices, option_names, yaml_names

        choices = {group: option_names(group) for group in default_choices()} | {"sweep": yaml_names(SWEEPS)}
        groups = "".join(f"  {group}: {', '.join(options)}\n" for group, options in choices.items())
        keys = "Every key that `--cfg job` prints can be set too.\n"
        return f"{super().format_help()}\ngroups, chosen as GROUP=OPTION:\n{groups}\n{keys}"


def main(arguments: list[str], description: str = __doc__) -> None:
    if sweep := start(arguments, description):
        from surfel.harness.store.state import raise_if_unfinished

        raise_if_unfinished(sweep)


def start(arguments: list[str], description: str = __doc__) -> "Sweep | None":
    """Returns the sweep, unless the command only prints."""
    for flags, instead in _OTHER_FLAGS.items():
        if typed := {argument.partition("=")[0] for argument in arguments} & {*flags}:
            raise SurfelError(f"{typed.pop()} is not taken here. {instead}")
    parser = _Parser(description=description)
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("-m", "--multirun", action="store_true", help="as in Hydra, but a sweep does not need it")
    parser.add_argument("-r", "--run", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument(
        "-c", "--cfg", choices=["job", "hydra", "all"], help="print each run's settings, and run nothing"
    )
    parser.add_argument("--resolve", action="store_true", help="as in Hydra, but the settings are always resolved")
    parser.add_argument("-cd", "--config-dir", type=Path, metavar="FOLDER", help="your own options and experiments")
    options = parser.parse_intermixed_args(arguments)

    # Each import is put off until it is needed: --help does not wait for Hydra, nor a mistyped key for torch.
    import yaml

    from surfel.config.schema import as_typed, plain
    from surfel.harness.plan.compose import plan

    planned = plan(options.overrides, options.config_dir and options.config_dir.expanduser(), options.multirun)
    if options.cfg:
        configs = [as_typed(run.config) | plain(planned.launch) for run in planned.runs]
        print(yaml.safe_dump_all(configs, sort_keys=False, allow_unicode=True), end="")
        return None

    from surfel.harness.launch.sweep import run_sweep

    return run_sweep(planned)
