"""The only code that imports kafka. The commit protocol is in `committer.py`."""
