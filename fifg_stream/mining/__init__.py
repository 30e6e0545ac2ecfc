"""Apriori, the four measures and their counting kernels. No I/O and no clock."""
