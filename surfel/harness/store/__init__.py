"""What sweeps leave on disk: stages, runs, results and jobs."""
