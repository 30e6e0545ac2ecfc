"""The granule store: one SQLite file that readers and a writer can share."""
