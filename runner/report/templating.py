"""The Jinja2 environment: the user's templates first, and filters that keep text as text."""

import html
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, lru_cache
from importlib import resources
from itertools import groupby
from operator import add
from pathlib import Path
from typing import Any

import jinja2
from markupsafe import Markup

from qrun.runner.core.errors import QrunError, unknown
from qrun.runner.report.contents import html_headings, markdown_headings
from qrun.runner.report.filtering import filter_facts
from qrun.runner.report.prose import Name, Prose, pieces

# An underscore inside a word, as in fuse_add_relu, is plain text already.
MARKDOWN_SYNTAX = re.compile(
    r"[\\`*\[\]|~$#!]|(?<![^\W_])_|_(?![^\W_])|(?<=\w):(?=//)|(?<=www)\.|^[-+=]|(?<=^\d)[.)](?= )"
)
PLAIN_NAME = re.compile(r"\w[\w .,=/+@()-]*")
UNPRINTABLE = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\ud800-\udfff\ufffe\uffff]"
)  # XML refuses them


def printable(text: str) -> str:
    return UNPRINTABLE.sub(" ", text)


def markdown_text(value: object) -> str:
    text = MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(str(value).split()))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def markdown_code(text: str) -> str:
    """An indented block, which nothing inside can end."""
    return "\n".join(f"    {line}" for line in text.splitlines())


def markdown_prose(prose: Prose) -> str:
    """Backticks cannot hold every name, least of all in a table."""
    parts = []
    for is_name, run in groupby(pieces(prose), lambda piece: isinstance(piece, Name)):
        text = "".join(run)
        if is_name:
            is_plain = PLAIN_NAME.fullmatch(text)
            parts.append(f"`{text}`" if is_plain else f"<code>{markdown_text(text)}</code>")
        else:
            before, after = (" " * end.isspace() for end in (text[:1], text[-1:]))
            parts.append(before + markdown_text(text) + after if text.strip() else before)
    return "".join(parts)


def html_prose(prose: Prose) -> Markup:
    code = Markup("<code>{}</code>")
    return Markup().join(code.format(p) if isinstance(p, Name) else p for p in pieces(prose))


_escaped = lru_cache(maxsize=4096)(html.escape)  # most cells repeat


def html_cells(texts: Sequence[str], keys: int = 0, tag: str = "td") -> Markup:
    """The first `keys` name the row. A phone has room for one such column, which shows them all."""
    cells = list(map(_escaped, texts))
    starts = [f'<{tag} class="key">'] * keys + [f"<{tag}>"] * (len(cells) - keys)
    # Each gets a line, and a long shape may break at the zero-width space after a slash.
    if others := "&#10;".join(filter(None, cells[1:keys])).replace("/", "/&#8203;"):
        starts[0] = f'<{tag} class="key" data-keys="{others}">'
    return Markup("".join(map(add, starts, cells, strict=True)))


def pixels(length: float) -> str:
    return f"{round(length, 1):g}"


def html_caveats(texts: Iterable[str]) -> Markup:
    return Markup("".join(f' <span class="caveat">{_escaped(text)}</span>' for text in texts))


def number_runs(numbers: Iterable[int]) -> str:
    """Such as `0-3,7`."""
    # In a run of consecutive numbers, each exceeds its index by the same amount.
    runs = defaultdict(list)
    for index, number in enumerate(sorted(set(numbers))):
        runs[number - index].append(number)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs.values())


class Templates:
    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder

    @cached_property
    def _environment(self) -> jinja2.Environment:
        bundled = jinja2.FileSystemLoader(str(resources.files("qrun.templates")))
        users = [jinja2.FileSystemLoader(self.folder, "utf-8-sig")] if self.folder else []
        environment = jinja2.Environment(
            loader=jinja2.ChoiceLoader([*users, bundled, jinja2.PrefixLoader({"qrun": bundled})]),
            autoescape=jinja2.select_autoescape(["html.j2", "svg.j2"]),
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
            keep_trailing_newline=True,
        )
        environment.filters |= {
            "md": markdown_text,
            "md_code": markdown_code,
            "md_prose": markdown_prose,
            "prose": html_prose,
            "md_headings": markdown_headings,
            "headings": html_headings,
            "filter_facts": filter_facts,
            "px": pixels,
            "runs": number_runs,
            "cells": html_cells,
            "caveats": html_caveats,
        }
        return environment

    @contextmanager
    def _blaming(self, name: str) -> Iterator[None]:
        """Turns an exception into a message for the user, if their templates may be its cause."""
        try:
            yield
        except Exception as error:
            if self.folder is None:
                raise
            if isinstance(error, jinja2.TemplateSyntaxError):
                raise QrunError(f"{error.filename}:{error.lineno}: {error.message}") from None
            raise QrunError(
                f"cannot render {name} with {self.folder}: {type(error).__name__}: {error}"
            ) from None

    def check(self) -> None:
        """Finds what can be found before a run: a misnamed folder or file, and bad syntax."""
        if self.folder is None:
            return
        known = [
            n for n in Templates()._environment.list_templates(["j2", "css", "js"]) if "/" not in n
        ]
        present = sorted(
            path.name for path in self.folder.iterdir() if not path.name.startswith(".")
        )
        if not (overrides := [name for name in present if name in known]):
            problem = (
                unknown("template", present[0], known)
                if present
                else f"name one of {', '.join(known)}"
            )
            raise QrunError(f"{self.folder} overrides no template: {problem}")
        for name in overrides:
            with self._blaming(name):
                self._environment.get_template(name)

    def render(self, name: str, /, **context: Any) -> bytes:
        with self._blaming(name):
            return printable(self._environment.get_template(name).render(context)).encode()
