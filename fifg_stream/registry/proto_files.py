"""Turns a registered Protobuf schema, as `.proto` text or as a descriptor in base64, into message descriptors."""

import base64
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError

from fifg_stream.registry.client import RegisteredSchema, UnusableSchema

_OWN_NAME = "fifg-schema.proto"  # a schema has no name in the registry
_GOOGLE_IMPORT = re.compile(r"google/(?:protobuf|type)/\w+\.proto")
_CONFLUENT_IMPORT = re.compile(r"confluent/(?:\w+/)?\w+\.proto")
_LONGEST_COMPILATION_S = 30

# A schema may import these, and Google's common types, without listing them as references.
_CONFLUENT_FILES = {
    "confluent/type/decimal.proto": """
        syntax = "proto3";
        package confluent.type;
        message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }
    """,
    "confluent/types/decimal.proto": 'syntax = "proto3"; import public "confluent/type/decimal.proto";',
    "confluent/type/variant.proto": """
        syntax = "proto3";
        package confluent.type;
        message Variant { bytes metadata = 1; bytes value = 2; }
    """,
    "confluent/meta.proto": """
        syntax = "proto3";
        package confluent;
        import "google/protobuf/descriptor.proto";
        message Rule { string name = 1; string doc = 2; string expr = 3; string sql = 4; }
        message Meta {
            string doc = 1; map<string, string> params = 2; repeated string tags = 3; repeated Rule rules = 4;
        }
        extend google.protobuf.FileOptions { Meta file_meta = 1088; }
        extend google.protobuf.MessageOptions { Meta message_meta = 1088; }
        extend google.protobuf.FieldOptions { Meta field_meta = 1088; }
        extend google.protobuf.EnumOptions { Meta enum_meta = 1088; }
        extend google.protobuf.EnumValueOptions { Meta enum_value_meta = 1088; }
    """,
}


class ProtoFiles:
    """A schema's file and those that it imports. Each schema has a pool of its own, as its versions share names."""

    def __init__(self, schema: RegisteredSchema) -> None:
        self._files: dict[str, Any] = {}  # by name, each after those that it imports
        self._pool: Any = DescriptorPool()
        for name, text in schema.references.items():
            self._add(name, self._describe(text))
        self._add(_OWN_NAME, self._describe(schema.text))

    def message_at(self, indexes: list[int]) -> Any:
        """Return the descriptor of the message that a path of indexes leads to, or None if there is none.

        The first index is among the file's messages, and each later one among those nested in the last.
        """
        file = self._files[_OWN_NAME]
        names, messages = [file.package] if file.package else [], file.message_type
        for index in indexes:
            if not 0 <= index < len(messages):
                return None
            names.append(messages[index].name)
            messages = messages[index].nested_type
        return self._pool.FindMessageTypeByName(".".join(names))

    def _add(self, name: str, file: Any) -> None:
        """Add a file under the name by which it is imported."""
        if name in self._files:
            return
        file.name = name
        for imported in file.dependency:
            self._add_if_built_in(imported)
        try:
            self._pool.Add(file)
        except TypeError as error:
            raise UnusableSchema(f"it is not valid Protobuf: {error}") from None
        self._files[name] = file

    def _add_if_built_in(self, name: str) -> None:
        if name in self._files:
            return
        if name in _CONFLUENT_FILES:
            self._add(name, self._describe(_CONFLUENT_FILES[name]))
        elif _GOOGLE_IMPORT.fullmatch(name):
            try:
                module = import_module(name.removesuffix(".proto").replace("/", ".") + "_pb2")
            except ImportError:
                return  # the error then comes from the file that imports it, if one really does
            self._add(name, FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb))

    def _describe(self, text: str) -> Any:
        """Return a file's descriptor. A registry gives it in either form."""
        try:
            return FileDescriptorProto.FromString(base64.b64decode(text, validate=True))
        except ValueError, DecodeError:
            return self._compile(text)

    def _compile(self, text: str) -> Any:
        """Compile `.proto` text with protoc, which reads only files, and reports errors only on standard error."""
        for name in _GOOGLE_IMPORT.findall(text) + _CONFLUENT_IMPORT.findall(text):
            self._add_if_built_in(name)
        command = [sys.executable, "-P", "-m", "grpc_tools.protoc", "--proto_path=.", _OWN_NAME]
        command += ["--descriptor_set_in=imports", "--descriptor_set_out=compiled"]
        with TemporaryDirectory(prefix="fifg-") as folder:
            Path(folder, _OWN_NAME).write_bytes(text.encode())
            Path(folder, "imports").write_bytes(FileDescriptorSet(file=self._files.values()).SerializeToString())
            try:
                # In a session of its own, it does not get the Ctrl-C that asks the granulator to stop.
                done = subprocess.run(
                    command, cwd=folder, capture_output=True, timeout=_LONGEST_COMPILATION_S, start_new_session=True
                )
            except subprocess.TimeoutExpired:
                raise UnusableSchema(f"protoc did not compile it in {_LONGEST_COMPILATION_S} s") from None
            if done.returncode:
                lines = done.stderr.decode(errors="replace").replace(f"{_OWN_NAME}:", "line ").splitlines()
                errors = [line for line in lines if "warning" not in line.lower()]
                raise UnusableSchema(f"protoc cannot compile it: {' '.join(errors[:2])}")
            return FileDescriptorSet.FromString(Path(folder, "compiled").read_bytes()).file[0]
