"""The only code that imports kafka."""
