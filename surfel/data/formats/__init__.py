"""One module for each way of keeping a capture on disk. None imports torch."""
