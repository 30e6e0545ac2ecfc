"""Turns the records of the transaction topic into baskets, and baskets into records. Start at `reader.py`.

A record that is read passes through these modules:

1. `decoders` picks the decoder for its format, which gives Python values.
2. `fields` applies the user's field paths to those values.
3. `transcoding` runs the first two steps and writes the result as msgpack. Most msgpack records need neither step.
4. `walker` finds the baskets in the msgpack of a whole batch.
5. `vocabulary` turns their values into labels.
"""
