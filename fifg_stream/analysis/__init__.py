"""What is worked out from itemsets and their counts: rules, comparisons and suggestions. No I/O and no clock."""
