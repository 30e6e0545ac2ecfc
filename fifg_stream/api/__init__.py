"""The Python interface, which is a thin way in to `questions/`. `fifg_stream` exports what `entry.py` lists."""
