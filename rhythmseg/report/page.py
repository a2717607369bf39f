"""Pages that hold all they need. Their templates, styles and scripts are in pages/."""

import base64
from pathlib import Path
from typing import Any

import jinja2

from rhythmseg import __version__, tables
from rhythmseg.errors import InputError
from rhythmseg.files import atomic

MARK = '<meta name="generator" content="rhythmseg">'


def write_page(template: str, path: Path, **contents: Any) -> None:
    with atomic(path) as file:
        file.write(render(template, "rhythmseg.report", **contents))


def render(template: str, package: str, **contents: Any) -> bytes:
    """Users' text is escaped, and the page's own policy lets it fetch nothing from a network."""
    folders = [jinja2.PackageLoader(each, "pages") for each in (package, "rhythmseg.report")]
    pages = jinja2.Environment(loader=jinja2.ChoiceLoader(folders), autoescape=True, undefined=jinja2.StrictUndefined)
    pages.filters["cell"] = tables.as_text
    text = pages.get_template(template).render(version=__version__, **contents)
    return text.encode(errors="replace")  # A file's name need not be valid text.


def refuse_to_replace(path: Path, overwrite: bool, mark: str = MARK, what: str = "a recording's report") -> None:
    """Only an earlier page of the same kind, which is known by its `mark`, is ever replaced."""
    if path.suffix.lower() not in (".html", ".htm") or path.is_dir():
        raise InputError("is no name for a web page. Give --output one that ends in .html.", path)
    if path.exists():
        with path.open("rb") as file:
            if mark.encode() not in file.read(1000):
                raise InputError(f"is not {what}, and is never replaced. Choose another --output.", path)
        if not overwrite:
            raise InputError("exists already. Choose another --output, or replace it with --overwrite.", path)


def data_url(media_type: str, contents: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(contents).decode()}"
