"""Writing a result or a page to a file: under a name that suits it, over nothing of value, and whole or not at all."""

import os
import shutil
import uuid
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from fifg_stream.errors import InputError

FileFormat = Literal["csv", "fimi", "html", "json", "xlsx"]

# Excel puts its user's name in place of this one on saving, so a workbook that still has it holds nobody's edits.
WORKBOOK_AUTHOR = "fifg"
# Our pages start with these bytes, as do those of earlier versions. That is how we know that one may be overwritten.
_PAGE_START = b'<!doctype html>\n<html lang="en" data-made-by="fifg">'
_STORE_START = b"SQLite format 3\0"

_FORMATS: dict[str, FileFormat] = {
    ".csv": "csv",
    ".fimi": "fimi",
    ".htm": "html",
    ".html": "html",
    ".json": "json",
    ".xlsx": "xlsx",
}
_SPREADSHEETS = {".ods", ".xls", ".xlsb", ".xlsm", ".xlsx"}
_OTHER_SUFFIXES = {".gz", ".jpeg", ".jpg", ".parquet", ".pdf", ".png", ".svg", ".tsv", ".zip", ".zst"}


def format_named_by(path: Path) -> FileFormat | None:
    """Return the format that a file's name stands for, if it is one that can be written."""
    return _FORMATS.get(_suffix(path))


def check_name(path: Path, file_format: FileFormat) -> None:
    """Raise `InputError` if the file's name, or that of the file that it links to, promises another format."""
    for named in (path, real_path(path)):
        suffix = _suffix(named)
        if suffix in (*_FORMATS, *_SPREADSHEETS, *_OTHER_SUFFIXES) and _FORMATS.get(suffix) != file_format:
            advice = f"end its name in .{file_format}"
            if suffix in _SPREADSHEETS and file_format != "xlsx":
                advice += ", or get a workbook from a question such as `fifg rules` with --format xlsx"
            elif file_format == "html":
                advice += ", and print it from a browser if you need another form"
            raise InputError(f"{named} would be {file_format.upper()}: {advice}")


def check_file(path: Path, file_format: FileFormat) -> None:
    """Raise `InputError` if `write_file` would refuse the path. Call this before slow work, so that none is wasted."""
    check_name(path, file_format)
    with _write_errors(path):
        target = real_path(path)
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a folder")
        if _is_stream(path):
            return
        if not target.parent.is_dir():
            raise InputError(f"cannot write {path}: its folder does not exist")
        if not all(os.access(place, os.W_OK) for place in (target.parent, target) if place.exists()):
            raise InputError(f"cannot write {path}: it or its folder is read-only")
        if target.exists() and (reason := _reason_to_keep(target, file_format)):
            raise InputError(f"{path} is there already, and {reason}: move it, or choose another file")


def write_file(path: Path, file_format: FileFormat, pieces: Iterable[bytes]) -> None:
    """Write some pieces as one file. It takes its name only when it is whole, so a failure leaves an older one be."""
    check_file(path, file_format)
    with _write_errors(path):
        if _is_stream(path):
            with path.open("wb") as file:
                file.writelines(pieces)
            return
        target = real_path(path)
        draft = target.with_name(f".fifg-{uuid.uuid4().hex}.part")
        try:
            with draft.open("xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                file.writelines(pieces)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def real_path(path: Path) -> Path:
    """Return the absolute path with its links followed. Unlike `Path.resolve`, this does not fail on a loop of them."""
    return Path(os.path.realpath(path))


def _suffix(path: Path) -> str:
    """Return the end of a file's name from its last dot, in lower case. Windows drops final dots and spaces."""
    _, dot, ending = path.name.lower().rstrip(". ").rpartition(".")
    return dot + ending


def _is_stream(path: Path) -> bool:
    """Return whether the path is a pipe or a device, which must be written to and not replaced."""
    return path.exists() and not real_path(path).is_file()


def _reason_to_keep(path: Path, file_format: FileFormat) -> str | None:
    """Return why an existing file must not be replaced by one of this format, or None if it may be."""
    with path.open("rb") as file:
        start = file.read(len(_PAGE_START))
    if start and file_format == "html" and start != _PAGE_START:
        return "is not a report"
    if start.startswith(_STORE_START):
        return "is a database"
    if start and file_format == "xlsx" and not _is_our_workbook(path):
        return "was not last saved by fifg"
    return None


def _is_our_workbook(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as workbook:
            return f"<cp:lastModifiedBy>{WORKBOOK_AUTHOR}<".encode() in workbook.read("docProps/core.xml")
    except Exception:  # a damaged or encrypted archive can fail in many ways, and none is a workbook as we left it
        return False


@contextmanager
def _write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
