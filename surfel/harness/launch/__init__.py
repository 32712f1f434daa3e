"""Carries out a planned sweep, on this machine or on SLURM."""
