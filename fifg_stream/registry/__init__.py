"""Reads Avro, Protobuf and JSON Schema records with the help of a schema registry. Start at `decoder.py`.

Only `settings` and `client` can be imported without the packages of the `registry` extra.
"""
