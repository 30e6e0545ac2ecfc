"""Tables to baskets: CSV, TSV, Parquet and frames, in three layouts."""
