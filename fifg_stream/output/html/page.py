"""What every page has: its frame, and a policy that lets it load or run nothing but its own."""

import base64
import hashlib
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path

from fifg_stream.errors import InputError
from fifg_stream.output.html.charts import safe

_OPENING = '<!doctype html>\n<html lang="en" data-made-by="fifg">'
_NOT_HTML = {".csv", ".jpeg", ".jpg", ".json", ".pdf", ".png", ".svg"}


def write_page(path: Path, title: str, summary: str, sections: Mapping[str, str]) -> None:
    """The sections are HTML, by their headings."""
    style, script = (files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    policy = f"default-src 'none'; style-src {_hashed(style)}; script-src {_hashed(script)}"
    links = "".join(f'<a href="#s{n}">{heading}</a>' for n, heading in enumerate(sections))
    body = "\n".join(
        f'<section id="s{n}"><h2>{heading}</h2>{html}</section>' for n, (heading, html) in enumerate(sections.items())
    )
    text = f"""{_OPENING}
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>{style}</style>
<header><h1>{title}</h1><p>{safe(summary)}</p><nav>{links}</nav></header>
<main>{body}</main>
<script>{script}</script>
</html>
"""
    if path.suffix.lower() in _NOT_HTML:
        raise InputError(f"{path} would be HTML: name it so, and print it from a browser if you need another form")
    try:
        if _is_something_else(path):
            raise InputError(f"{path} is there already, and is not a report: move it, or choose another file")
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def lead(text: str) -> str:
    return f"<p class=lead>{safe(text)}</p>"


def note(text: str) -> str:
    return f"<p class=note>{safe(text)}</p>"


def figures(captioned: Mapping[str, str]) -> str:
    shown = (f"<figure><figcaption>{safe(caption)}</figcaption>{svg}</figure>" for caption, svg in captioned.items())
    return f"<div class=grid>{''.join(shown)}</div>"


def _hashed(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _is_something_else(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_OPENING)) not in (b"", _OPENING.encode())
