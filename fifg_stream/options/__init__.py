"""The options that the command line and Python share, each declared once. Start at `declaration.py`.

Nothing here may import numpy, because `fifg --help` loads these modules.
"""
