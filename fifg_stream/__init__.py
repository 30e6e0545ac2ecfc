"""Streaming granulation and frequent itemset mining, after the FI-GF paper."""
