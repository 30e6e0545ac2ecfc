"""A shop's receipts in Avro, Protobuf and JSON Schema, written by confluent-kafka's own serializers.

In each format, the receipt's schema refers to another for its lines. Version 2 puts a new field before the others.
"""

import json
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf.descriptor_pb2 import FileDescriptorSet
from google.protobuf.message_factory import GetMessageClass, GetMessages

FORMATS = ("avro", "protobuf", "json")
FIELD_OPTIONS = ("--items-field", "lines.sku", "--quantity-field", "lines.qty", "--segment-field", "shop")
LINE_PROTO = 'syntax = "proto3"; package shop; message Line { string sku = 1; int64 qty = 2; }'
RECEIPT_PROTO = """
    syntax = "proto3";
    package shop;
    import "google/protobuf/timestamp.proto";
    import "shop/line.proto";
    message Other { int32 number = 1; }
    message Events {
        message Opened {}
        message Receipt { %s string shop = 1; google.protobuf.Timestamp soldAt = 2; repeated Line lines = 3; }
    }
"""
PLAIN_SUBJECTS = {"subject.name.strategy.type": "TOPIC"}  # the default asks for what only Confluent's registry has


def compiled(files):
    """Return the descriptors of `.proto` texts, given by name, and of all that they import."""
    with tempfile.TemporaryDirectory() as folder:
        for name, text in files.items():
            Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, name).write_text(text)
        command = [sys.executable, "-m", "grpc_tools.protoc", "-I.", "--include_imports", "-oout", *files]
        subprocess.run(command, cwd=folder, check=True)
        return list(FileDescriptorSet.FromString(Path(folder, "out").read_bytes()).file)


def serializer(url, kind, version=1):
    """Return a function that writes a receipt, given as a dict, and registers its schema under a new subject."""
    client, subject = SchemaRegistryClient({"url": url}), uuid.uuid4().hex
    context = SerializationContext(subject, MessageField.VALUE)
    write = {"avro": _avro, "protobuf": _protobuf, "json": _json}[kind](client, subject, version)
    return lambda receipt: write(receipt | ({"till": 7} if version > 1 else {}), context)


def _record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": key, "type": kind} for key, kind in fields.items()]}


def _avro(client, subject, version):
    client.register_schema(subject, Schema(json.dumps(_record("shop.Line", sku="string", qty="long")), "AVRO"))
    receipt = _record(
        f"shop.Receipt{subject}",
        **({"till": "int"} if version > 1 else {}),
        shop=["null", "string"],
        soldAt={"type": "long", "logicalType": "timestamp-micros"},
        lines={"type": "array", "items": "shop.Line"},
    )
    schema = Schema(json.dumps(receipt), "AVRO", [SchemaReference("shop.Line", subject, 1)])
    return AvroSerializer(client, schema, conf=PLAIN_SUBJECTS)


def _protobuf(client, subject, version):
    text = RECEIPT_PROTO % ("int32 till = 4;" if version > 1 else "") + f"message Unique{subject} {{}}"
    files = compiled({"shop/line.proto": LINE_PROTO, "receipt.proto": text})
    events = GetMessages(files)["shop.Events"]
    kind = GetMessageClass(events.DESCRIPTOR.nested_types_by_name["Receipt"])
    write = ProtobufSerializer(kind, client, PLAIN_SUBJECTS)
    return lambda receipt, context: write(kind(**receipt), context)


def _json(client, subject, version):
    def of(**properties):
        draft = "http://json-schema.org/draft-07/schema#"
        return {"$schema": draft, "type": "object", "properties": properties, "required": list(properties)}

    client.register_schema(subject, Schema(json.dumps(of(sku={"type": "string"}, qty={"type": "integer"})), "JSON"))
    receipt = of(
        **({"till": {"type": "integer"}} if version > 1 else {}),
        shop={"type": "string"},
        soldAt={"type": "string", "format": "date-time"},
        lines={"type": "array", "items": {"$ref": "line.json"}},
    )
    schema = Schema(json.dumps(receipt | {"title": subject}), "JSON", [SchemaReference("line.json", subject, 1)])
    return JSONSerializer(schema, client, lambda value, _: as_json(value), PLAIN_SUBJECTS)


def as_json(receipt):
    """Return a receipt with its time as text."""
    return receipt | {"soldAt": receipt["soldAt"].isoformat()}
