"""The store as one SQLite file, which several readers and a writer can share. Only this package imports sqlite3."""
