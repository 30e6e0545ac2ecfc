"""Turns the records of the transaction topic into entries, and baskets into records. Start at `reader.py`.

A record that is read passes through these modules:

1. `decoders` picks the decoder for its format, which gives Python values.
2. `fields` applies the user's options to those values, with `paths`, `conditions` and `ids`. `debezium` does the same
   for change events.
3. `transcoding` runs the first two steps and writes the result as msgpack. Most msgpack records need neither step.
4. `walker` finds the entries in the msgpack of a whole batch.
5. `vocabulary` turns their items and segments into labels, and `ids` turns their receipts' ids into text.
6. `hints` watches the result for signs that an option is wrong or missing.
"""
