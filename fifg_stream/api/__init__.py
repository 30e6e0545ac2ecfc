"""The Python interface, which the command line calls. `fifg_stream` exports what is public."""
