class SurfelError(Exception):
    """A fault that the user can fix. The command line shows its message and no traceback."""
