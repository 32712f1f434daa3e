"""Multi-view stereo, which finds where training starts."""
