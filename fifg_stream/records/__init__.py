"""Turns the records of the transaction topic into baskets, and baskets into records. Start at `reader.py`.

A record that is read passes through these modules:

1. `decoders` picks the decoder for its format, which gives Python values.
2. `transcoding` applies the user's field paths to those values, and writes the result as msgpack. Most msgpack records
   skip the first two steps.
3. `walker` finds the baskets in the msgpack of a whole batch.
4. `reader` turns their values into labels and times, and checks them.
"""
