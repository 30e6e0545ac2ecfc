"""Works out which baskets some entries come to, so that each receipt counts once. Start at `history.py`.

Nothing here does I/O or reads a clock. `store/sqlite/matcher.py` finds what may match, and stores the result.
"""
