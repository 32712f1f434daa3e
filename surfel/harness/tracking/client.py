"""The wandb library, set up to send only what it is given."""

import sys
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager

import wandb

from surfel.errors import SurfelError
from surfel.harness.tracking.process import PATIENCE_SECONDS

CONNECT_SECONDS = 30
MAX_MESSAGE = 300


def set_up(online_only: bool = False) -> wandb.Settings:
    """Returns the settings in force, with those of the user's environment and `wandb offline`."""
    ours = wandb.Settings(
        console="off",
        save_code=False,
        disable_code=True,
        disable_git=True,
        host="",
        program="surfel",
        x_disable_meta=True,
        x_disable_stats=True,
        x_disable_machine_info=True,
        x_save_requirements=False,
        silent=True,
        symlink=False,
        # These also end a process whose parent is no longer there to do it.
        init_timeout=CONNECT_SECONDS,
        finish_timeout=PATIENCE_SECONDS,
        finish_timeout_raises=True,
    )
    settings = wandb.setup(ours).settings
    if online_only and not is_online(settings):
        raise SurfelError(f"W&B's mode is {settings.mode}. Set WANDB_MODE=online to reach its server.")
    if is_online(settings) and not wandb.login(prompt=False, verify=False):
        raise SurfelError("You are not logged in to W&B. Run `wandb login`, or set WANDB_API_KEY.")
    return settings


def is_online(settings: wandb.Settings) -> bool:
    return settings.mode not in ("offline", "dryrun", "disabled")


@contextmanager
def exiting_on_faults() -> Iterator[None]:
    """With one line, which is what a parent process reports."""
    try:
        yield
    except Exception as error:
        sys.exit(one_line(error))


def one_line(error: Exception) -> str:
    if isinstance(error, SurfelError):
        return " ".join(str(error).split())
    return textwrap.shorten(f"{type(error).__name__}: {error}", MAX_MESSAGE)
