"""Files and records to baskets, and results to text."""
