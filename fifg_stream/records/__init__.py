"""Kafka records to baskets and back. Start at `reader.py`."""
