"""Writers that turn a result table into text, JSON, CSV, Excel or HTML. Start at `result_table.py`."""
