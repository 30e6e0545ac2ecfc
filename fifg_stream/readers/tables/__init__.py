"""Reads baskets from tables: CSV, TSV, Parquet and frames.

Each format gives a `Table`. `layout.py` makes a `Plan` from the table's first rows, the table gives the planned columns
in `Block`s, and `rows.py` turns the blocks into baskets. Start at `rows.py`.
"""
