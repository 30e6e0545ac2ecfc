"""The one path from each question to its result table. The command line, Python and the worker all call it."""
