# This machine. Each job has its own process, and each GPU one job at a time.
kind: local
cpu_jobs: 1  # how many jobs share the cores when there is no GPU
