"""Readers that turn files, frames and Python lists into baskets. Start at `inputs.py`, which chooses the reader."""
