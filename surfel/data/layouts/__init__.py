"""One module for each way of keeping a scene on disk. None imports torch or decodes a photo."""
