"""Train, mesh and score. A key with several values, as in dist=ndc_sq,l1, makes a sweep that ends in a table."""

import argparse

import yaml

from surfel.harness.plan.groups import SWEEPS, options_by_group, yaml_names


def main(arguments: list[str]) -> None:
    choices = options_by_group() | {"sweep": yaml_names(SWEEPS)}
    groups = "\n".join(f"  {group}: {', '.join(options)}" for group, options in choices.items())
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog=f"groups, chosen as GROUP=OPTION:\n{groups}\n\nEvery key that `--cfg job` prints can be set too.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    parser.add_argument("-m", "--multirun", action="store_true", help="as in Hydra, but a sweep does not need it")
    parser.add_argument("-c", "--cfg", choices=["job"], help="print each run's settings, and run nothing")
    parser.add_argument("--resolve", action="store_true", help="as in Hydra, but the settings are always resolved")
    options = parser.parse_intermixed_args(arguments)

    # Each import is put off until it is needed: --help does not wait for Hydra, nor a mistyped key for torch.
    from surfel.harness.config import plain
    from surfel.harness.plan.compose import plan

    runs, launch, layout = plan(options.overrides)
    if options.cfg:
        print(
            yaml.safe_dump_all(
                [plain(run.settings) | plain(launch) for run in runs], sort_keys=False, allow_unicode=True
            ),
            end="",
        )
        return

    from surfel.harness.launch.sweep import run_sweep

    run_sweep(runs, launch, layout)
