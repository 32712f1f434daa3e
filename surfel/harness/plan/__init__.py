"""From a command line to runs, and to their places in the store."""
