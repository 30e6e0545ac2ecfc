"""Works out rules, comparisons and suggestions from itemsets and their counts. It does no I/O and reads no clock."""
