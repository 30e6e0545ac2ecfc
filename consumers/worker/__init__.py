"""The mining worker, which stores the granule topic and publishes what it mines. Start at `service.py`."""
