"""The steps of a run. Each module's `compute(inputs, stage)` writes its files, and returns its record."""
