"""Sweeps from Python: `run` is the command line's verb, and `results` reads what sweeps have left."""

from surfel.harness.verbs.api import results, run

__all__ = ["results", "run"]
