# This machine. Each job has its own process, and each GPU one job at a time.
{}
