"""Where granules are kept. `interface.py` says what a store must offer, and `sqlite/` is the one kind there is."""
