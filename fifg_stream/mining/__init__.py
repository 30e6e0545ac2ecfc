"""Finds frequent itemsets under each of the four measures of support. It does no I/O and reads no clock.

`miner.py` answers a query. The paper's Gsup is in `gsup.py`, and Apriori's join and prune are in `apriori.py`. The
faster search for true counts is in `search/`.
"""
