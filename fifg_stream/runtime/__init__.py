"""Support for long-running work: compiled kernels, threads, the clock, stopping, progress and metrics."""
