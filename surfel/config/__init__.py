"""From groups and keys to the checked settings of one run. It needs neither Hydra nor torch."""
