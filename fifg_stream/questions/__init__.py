"""The one path from each question to its result table. The command line, Python and the worker all call it.

Each question is a module with one function, `ask_NAME(scope, options)`. `support.py` is the shortest to start from. A
new question also needs its options in `options/`, a command in `cli/questions.py` and a method in `api/sales.py`.
"""
