"""The granulating consumer, which turns the transaction topics into the granule topic. Start at `service.py`."""
