"""Finds the commands that a refusal ends with.

`guesses.py` has the rules that choose options from a table's first rows. `trials.py` reads these rows with each guess,
and keeps those that work and make sense.
"""
