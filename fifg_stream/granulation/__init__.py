"""The Col rule, the granulator, the granule and its encoding. No I/O and no clock."""
