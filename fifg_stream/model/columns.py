"""The names of the columns that baskets carry beside their items.

A basket column has one value for each basket. It holds either labels, as the segment does, or whole numbers, as the
time does. A line column has one whole number for each item of each basket.

The readers, the granule and the store carry every column that is named here. docs/architecture.md says how to add one.
"""

TIME = "time"  # milliseconds since the epoch
SEGMENT = "segment"  # the shop, region or channel

LABEL_COLUMNS = (SEGMENT,)
BASKET_COLUMNS = (TIME, *LABEL_COLUMNS)
