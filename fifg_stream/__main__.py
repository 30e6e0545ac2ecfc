"""Makes `python -m fifg_stream` the same as `fifg`."""

from fifg_stream.cli.main import program

program()
