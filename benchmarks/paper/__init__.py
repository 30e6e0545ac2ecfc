"""`make paper`: the FI-GF paper's three experiments, and what it leaves out. docs/experiments.md has the method."""
