"""The names of the columns that baskets carry beside their items.

A basket column has one value for each basket. It holds either labels, as the segment does, or whole numbers, as the
time does. A line column has one whole number for each item of each basket.

To add a basket column of labels, name it in `LABEL_COLUMNS`, and declare its `NAME_column` and `NAME_field` options in
`options/loading.py`. The readers, the granule and the store carry every column that is named here.
"""

TIME = "time"  # milliseconds since the epoch
SEGMENT = "segment"  # the shop, region or channel

LABEL_COLUMNS = (SEGMENT,)
BASKET_COLUMNS = (TIME, *LABEL_COLUMNS)
