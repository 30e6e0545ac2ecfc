"""The command line: parse, call, print.

Commands import what they call inside their bodies. numpy, numba and kafka take most of a second to load, and `--help`
and the admin commands need none of them.
"""
