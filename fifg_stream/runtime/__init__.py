"""What any long-running work needs: compiled kernels, threads, the clock, stopping, progress and metrics."""
