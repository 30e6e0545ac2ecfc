"""The depth-first searches for exact itemsets among baskets in memory. Start reading at `exact.py`.

It finds all frequent itemsets or the top K with the kernels of `depth_first.py`, and the closed or maximal ones with
those of `closure.py` and `dominance.py`. Both searches lay the baskets out with `index.py`, grow itemsets with
`extensions.py`, and run their kernels through `driver.py`.

These words are used throughout:

- An item's *rank* is its place when the items are sorted by falling count, so rank 0 is the commonest item.
- An itemset's *root* is its rarest item. The itemsets of one root are searched apart from those of any other.
- An *extension* of an itemset is an item that can be added to give another frequent itemset.
- A *perfect extension* is in every basket that holds the itemset, so adding it does not lower the count.
- A *bitset* has one bit for each basket, which is set if the basket holds a given itemset.
"""
