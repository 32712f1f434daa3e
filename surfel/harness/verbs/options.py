"""The options that several verbs share."""

import argparse
from pathlib import Path


def add_plugins(parser: argparse.ArgumentParser) -> None:
    """A run's files never say whose code to run, so the user names the folder again."""
    parser.add_argument("--plugins", type=_folder, metavar="FOLDER", help="your parts, if one of them loads the scene")


def _folder(text: str) -> Path:
    folder = Path(text).expanduser().absolute()
    if not folder.is_dir():
        raise argparse.ArgumentTypeError(f"there is no folder {folder}")
    return folder
