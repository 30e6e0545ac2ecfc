"""Cuts a stream of baskets into granules, and encodes them. Start at `granulator.py`.

Nothing here does I/O or reads a clock.
"""
