"""The searches for exact itemsets among baskets in memory, and their kernels. Start at `exact.py`."""
