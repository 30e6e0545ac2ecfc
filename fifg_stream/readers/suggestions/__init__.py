"""Finds the commands that a refusal ends with.

`roles.py` has the rules that choose columns by their names and values, and `guesses.py` turns these into options.
`trials.py` reads the input's first rows with each guess, and keeps those that work and make sense.
"""
