"""`make bench`. docs/performance.md describes each comparison."""
