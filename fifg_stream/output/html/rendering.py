"""Renders a template to a file, with users' text escaped and a policy that lets the page load nothing else."""

import base64
import hashlib
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from fifg_stream.errors import InputError
from fifg_stream.text import counted, printable

# Our pages start with these bytes, as do those of earlier versions. That is how we know that one may be overwritten.
_PAGE_START = b'<!doctype html>\n<html lang="en" data-made-by="fifg">'
_NOT_HTML_SUFFIXES = {".csv", ".jpeg", ".jpg", ".json", ".pdf", ".png", ".svg"}


def _printable_value(value: object) -> object:
    """Return what a template prints for a value, before escaping. Markup, from a macro or `|safe`, is left alone."""
    return value if hasattr(value, "__html__") else printable(str(value))


def _inline_asset(name: str) -> dict[str, str]:
    """Return the text of a style sheet or script, and the hash by which the Content-Security-Policy allows it."""
    text = files(__package__).joinpath(name).read_text("utf-8")
    digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
    return {"text": text, "hash": f"sha256-{digest}"}


# The environment compiles each template on its first use, and keeps it for every later page.
TEMPLATES = Environment(
    loader=PackageLoader(__package__, ""),
    autoescape=True,
    finalize=_printable_value,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals.update(counted=counted, style=_inline_asset("page.css"), script=_inline_asset("page.js"))


def write_page(path: Path, template: str, **values: object) -> None:
    """Render a template to a file. Raise `InputError` if its name is of another format or it holds something else."""
    if path.suffix.lower() in _NOT_HTML_SUFFIXES:
        raise InputError(f"{path} would be HTML: name it so, and print it from a browser if you need another form")
    text = TEMPLATES.get_template(template).render(values)
    try:
        if not _may_overwrite(path):
            raise InputError(f"{path} is there already, and is not a report: move it, or choose another file")
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _may_overwrite(path: Path) -> bool:
    """Return whether writing to `path` loses nothing: it is not a regular file, or is empty, or is one of our pages."""
    if not path.is_file():
        return True
    with path.open("rb") as file:
        return file.read(len(_PAGE_START)) in (b"", _PAGE_START)
