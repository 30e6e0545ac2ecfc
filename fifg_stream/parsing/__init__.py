"""Parsers for the values that both files and records hold: times, quantities and labels."""
