"""The one path from each question to its result table. The command line, Python and the worker all call it.

Each question has a module, whose `ask_` functions take a `Scope` and return result tables. `recommend.py` is a short
one to start from, and docs/architecture.md says how to add another.
"""
