"""The names of the columns that baskets carry beside their items.

A basket column has one value for each basket. It holds either labels, as the segment does, or whole numbers, as the
time does. A line column has one whole number for each item of each basket.

The readers, the granule and the store carry every column that is named here. docs/architecture.md says how to add one.
"""

TIME = "time"  # milliseconds since the epoch
SEGMENT = "segment"  # the shop, region or channel

# These say how an entry bears on its receipt. `receipts.py` explains them, and no question reads them.
RECEIPT = "receipt"  # labels: the receipt's id, as the input gives it
RECEIPT_HASH = "receipt_hash"  # what a granule keeps in place of that id
ACTION = "action"  # an `Action`
SENT = "sent"  # the timestamp of the Kafka record, for an entry that has a receipt's id
UNDATED = "undated"  # 1 if such an entry gave no time, and so has that timestamp as its time
ANY_AGE = "any_age"  # 1 if the entry matches its receipt however old that is, and not only within the id window
QUANTITY_LESS_ONE = "quantity_less_one"  # a line column, so that a missing value, which is 0, stands for one unit

LABEL_COLUMNS = (SEGMENT,)
BASKET_COLUMNS = (TIME, *LABEL_COLUMNS)
