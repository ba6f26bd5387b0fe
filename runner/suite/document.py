"""Builds nodes from PyYAML's events, within the limits and without YAML's guesses at types."""

import re
from collections.abc import Iterator
from typing import Any

import yaml

from qrun.runner.core.errors import Location, Problem, quote
from qrun.runner.suite.input_limits import MAX_DEPTH, MAX_NODES
from qrun.runner.suite.nodes import ListNode, MappingNode, Node, Text, one_or_many

LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
# The likeliest remedy for a syntax error, by a phrase in the parser's message.
HINTS = {
    "nesting": f"the limit is {MAX_DEPTH} levels",
    "tab": "indent with spaces, not tabs",
    "cannot start any token": "indent with spaces, not tabs; quote text that starts with @ or %",
    "alias": 'quote a pattern that starts with *, as in "*.weight"',
    "tag": 'quote a pattern that starts with !, as in "!bias"',
    "mapping values": "check the indentation, and that each colon has a space after it",
    "expected ':'": "a colon needs a space after it",
    "expected key": "check the indentation",
    "expected '-'": "check the indentation",
}
# Better remedies still, by a piece of text found on the error's line or the one above.
HINTS_BY_TEXT = {
    "\t": HINTS["tab"],
    "\u00a0": "there is a no-break space here; type a plain one",
    "```": "remove the Markdown fence",
    ".py: ": "write file.py:function with no space after the colon",
}


def read_document(content: bytes | str, source: str, problems: list[Problem]) -> Node:
    """A problem is raised if the rest cannot be read, and otherwise added to `problems`."""
    try:
        return _Builder(yaml.parse(content, Loader=LOADER), source, problems).document()
    except yaml.MarkedYAMLError as error:
        raise _syntax_problem(error, source, content) from None
    except yaml.reader.ReaderError as error:
        before = content[: error.position].splitlines() or [""]
        location = Location(source, len(before), len(before[-1]) + 1)
        raise Problem(
            location, f"this is not UTF-8 text ({error.reason}); save it as UTF-8"
        ) from None


def _syntax_problem(error: Any, source: str, content: bytes | str) -> Problem:
    complaint = " ".join(filter(None, [error.problem, error.context]))
    unclosed = any(phrase in complaint for phrase in ("flow", "quoted", "simple key", "alias"))
    start = error.context_mark if unclosed and error.context_mark else error.problem_mark
    hint = next((f"; {hint}" for phrase, hint in HINTS.items() if phrase in complaint), "")
    text = content.decode(errors="replace") if isinstance(content, bytes) else content
    nearby = "\n".join(text.splitlines()[max(0, start.line - 1) : start.line + 1])
    hint = next((f"; {hint}" for seen, hint in HINTS_BY_TEXT.items() if seen in nearby), hint)
    return Problem(
        Location(source, start.line + 1, start.column + 1), f"not valid YAML: {complaint}{hint}"
    )


class _Builder:
    def __init__(self, events: Iterator[Any], source: str, problems: list[Problem]) -> None:
        self.events, self.source, self.problems = events, source, problems
        # Each anchor's node, with the size and depth that an alias of it adds to the document.
        self.anchors: dict[str, tuple[Node, int, int]] = {}
        self.size = 0
        self.deepest = 0

    def document(self) -> Node:
        nodes = (self.node(event, 0) for event in self.events if isinstance(event, yaml.NodeEvent))
        documents = [node for node in nodes if node != ""]
        if len(documents) > 1:
            raise Problem(documents[1].location, "a second YAML document; a file holds one suite")
        return documents[0] if documents else Text("", Location(self.source, 1, 1))

    def node(self, event: Any, depth: int) -> Node:
        location = Location(self.source, event.start_mark.line + 1, event.start_mark.column + 1)
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise Problem(
                    location, f"no anchor &{event.anchor} ends before this; {HINTS['alias']}"
                )
            node, size, height = self.anchors[event.anchor]
            self.count(size, depth + height, location)
            return node
        size_before, deepest_before, self.deepest = self.size, self.deepest, 0
        self.count(1, depth, location)
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise Problem(location, f"YAML reads {quote(event.tag)} as a tag; {HINTS['tag']}")
        if isinstance(event, yaml.ScalarEvent):
            node = Text(event.value, location, bool(event.style) or str(event.tag).endswith(":str"))
        else:
            children = []
            while not isinstance(child := next(self.events), yaml.CollectionEndEvent):
                children.append(self.node(child, depth + 1))
            if isinstance(event, yaml.MappingStartEvent):
                node = self.mapping(children)
            else:
                node = ListNode(self.mend_commas(children) if event.flow_style else children)
            node.location = location
        if event.anchor:
            self.anchors[event.anchor] = node, self.size - size_before, self.deepest - depth
        self.deepest = max(self.deepest, deepest_before)
        return node

    def count(self, size: int, depth: int, location: Location) -> None:
        self.size += size
        self.deepest = max(self.deepest, depth)
        if self.size > MAX_NODES:
            raise Problem(
                location, f"more than the limit of {MAX_NODES:,} values, with aliases expanded"
            )
        if depth > MAX_DEPTH:
            raise Problem(location, f"nested deeper than the limit of {MAX_DEPTH} levels")

    def mapping(self, children: list[Node]) -> MappingNode:
        pairs = list(zip(children[::2], children[1::2], strict=True))
        first_lines: dict[str, int] = {}  # of the keys written here, which may replace merged ones
        result = MappingNode()
        for key, value in pairs:
            if not isinstance(key, Text):
                self.problems.append(Problem(key.location, "a key must be a name"))
            elif key in first_lines:
                message = f"{quote(key)} is given twice; the first is on line {first_lines[key]}"
                self.problems.append(Problem(key.location, message))
            elif value == "" and ":" in key:
                spaced = key.replace(":", ": ", 1)
                self.problems.append(
                    Problem(key.location, f"a colon needs a space: write {quote(spaced)}")
                )
            elif key == "<<":
                for merged in one_or_many(value):
                    if not isinstance(merged, MappingNode):
                        raise Problem(key.location, "<< merges a mapping, or a list of mappings")
                    result.update(
                        {name: item for name, item in merged.items() if name not in result}
                    )
            else:
                first_lines[key] = key.location.line
                result[key] = value
        return result

    def mend_commas(self, items: list[Node]) -> list[Node]:
        """In brackets, YAML splits (2,3) and 1,000 at the comma. Rejoin one; report the other."""
        mended: list[Node] = []
        pieces = 0
        for item in items:
            last = mended[-1] if mended else None
            if (
                isinstance(item, Text)
                and isinstance(last, Text)
                and not (item.quoted or last.quoted)
            ):
                if last.count("(") > last.count(")") and pieces < 4 * MAX_DEPTH:
                    mended[-1], pieces = last.part(f"{last},{item}"), pieces + 1
                    continue
                touching = item.location == last.location._replace(
                    column=last.location.column + len(last) + 1
                )
                if touching and last[-1:].isdigit() and re.match(r"0\d\d(?!\d)", item):
                    message = (
                        f"the comma in {last},{item} separates two values; write {last}_{item}"
                    )
                    self.problems.append(
                        Problem(last.location, f"{message}, or put a space after it")
                    )
                    continue
            mended.append(item)
            pieces = 0
        return mended
