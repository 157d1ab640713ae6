"""Read YAML into a tree of text that remembers its lines.

Scalars stay text, so `no` and `1e3` mean what was typed. The tree is built from the parser's
events, so no YAML constructor ever runs.
"""

import json
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import yaml

from expfam_generator.algebra.tensors import ShapeError
from expfam_generator.card import limits
from expfam_generator.errors import CardError, FormulaError, suggestion

# YAML would take the brackets in `[x[0], x[1]]` for lists, so noncharacters stand in for them.
_INDEX = re.compile(r"(?<=[\w)])\[[-+\w ,:]*\]")
_HIDE = str.maketrans("[],:", "\ufdd0\ufdd1\ufdd2\ufdd3")
_SHOW = {hidden: shown for shown, hidden in _HIDE.items()}


@dataclass(frozen=True)
class Node:
    """A value on a card: text, a list or a mapping.

    `key` is its dotted path, with list entries counted from 1, and `line` is that of its key.
    """

    path: Path
    line: int
    key: str
    value: "str | tuple[Node, ...] | Mapping[str, Node]"

    def error(self, cause: str) -> CardError:
        """An error at this place."""
        return CardError(self.path, self.line, self.key or None, cause)

    @contextmanager
    def blame(self) -> Iterator[None]:
        """Report a `FormulaError` or a `ShapeError` of the block as an error at this place."""
        try:
            yield
        except (FormulaError, ShapeError) as error:
            raise self.error(str(error)) from None

    def text(self) -> str:
        """The text, stripped; an error if it is empty, a list or a mapping."""
        if not isinstance(self.value, str):
            raise self.error(
                f"expected text, found {self._kind}; put quotes round text that starts with "
                "`[` or `{` or holds `: `"
            )
        if not self.value.strip():
            raise self.error("the value is missing")
        return self.value.strip()

    def entries(self) -> "tuple[Node, ...]":
        """The entries of a list. Text alone stands for a list of one."""
        if isinstance(self.value, Mapping):
            raise self.error("expected a list, found a mapping; start each entry with `- `")
        return (self,) if isinstance(self.value, str) else self.value

    def mapping(
        self, allowed: Collection[str] | None = None, required: Collection[str] = ()
    ) -> "Mapping[str, Node]":
        """The entries of a mapping, with no key outside `allowed` and every `required` one."""
        if not isinstance(self.value, Mapping):
            raise self.error(f"expected `key: value` entries, found {self._kind}")
        for key, child in self.value.items():
            if allowed is not None and key not in allowed:
                hint = suggestion(key, allowed) or f"; the keys are {', '.join(allowed)}"
                raise child.error(f"unknown key `{key}`{hint}")
        for key in required:
            if key not in self.value:
                cause = f"the required key `{key}` is missing"
                raise CardError(self.path, self.line, _dotted(self.key, key), cause)
        return self.value

    def lines(self) -> dict[str, int]:
        """The line of this key and of every key below it."""
        found = {self.key: self.line}
        if not isinstance(self.value, str):
            for child in self.value.values() if isinstance(self.value, Mapping) else self.value:
                found |= child.lines()
        return found

    @property
    def _kind(self) -> str:
        if not isinstance(self.value, str):
            return "a mapping" if isinstance(self.value, Mapping) else "a list"
        if re.match(r"\w+:\S", self.value):
            return "text (put a space after the colon)"
        return "text" if self.value else "nothing (indent the entries under their key)"


def read_file(path: Path) -> Node:
    """The tree of a card's file."""
    try:
        with path.open("rb") as file:
            content = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise CardError(path, None, None, f"cannot read the file: {error.strerror}") from None
    if len(content) > limits.FILE_BYTES:
        raise CardError(path, None, None, f"a card is limited to {limits.FILE_BYTES} bytes")
    try:
        # YAML and JSON allow the same encodings, and tell them apart in the same way.
        text = content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise CardError(path, line, None, "this is not UTF-8; save the file as UTF-8") from None
    return read_text(text, path)


def read_text(text: str, path: Path) -> Node:
    """The tree of a card's text. `path` is for messages."""
    lines = re.split(r"\r\n?|\n", text)
    for number, line in enumerate(lines, 1):
        if re.match(r" *\t\s*[^\s#]", line):
            raise CardError(path, number, _key_on(line), "indent with spaces, not tabs")
    # PyYAML takes neither a tab nor a no-break space as a separator.
    text = "\n".join(re.sub("[\t\xa0]", " ", line).rstrip(" ") for line in lines)
    text = _INDEX.sub(lambda index: index[0].translate(_HIDE), text)
    try:
        return _Builder(text, path).document()
    except yaml.reader.ReaderError as error:
        index = text.count("\n", 0, error.position)
        cause = f"the control character U+{ord(text[error.position]):04X} is not allowed"
        raise CardError(path, index + 1, _key_on(lines[index]), cause) from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, path) from None


class _Loader(yaml.BaseLoader):
    """PyYAML's parser, with a place for the errors that it leaves bare, such as "\\UFFFFFFFF"."""

    def fetch_more_tokens(self) -> None:
        try:
            super().fetch_more_tokens()
        except (ValueError, OverflowError):
            mark = self.get_mark()
            raise yaml.MarkedYAMLError(problem="a number is too large", problem_mark=mark) from None


class _Builder:
    """Turns the events of one document into nodes."""

    def __init__(self, text: str, path: Path) -> None:
        self.path = path
        self.loader = _Loader(text)

    def document(self) -> Node:
        self._take("")
        if self._at(yaml.StreamEndEvent):
            raise CardError(self.path, 1, None, "the card is empty")
        self._take("")
        root = self._node("", depth=0)
        self._take("")
        if not self._at(yaml.StreamEndEvent):
            cause = "a file holds one card, but `---` starts a second document"
            raise CardError(self.path, _line(self._take("")), None, cause)
        return root

    def _at(self, kind: type[yaml.Event]) -> bool:
        return bool(self.loader.check_event(kind))

    def _take(self, key: str) -> yaml.Event:
        event: yaml.Event = self.loader.get_event()  # type: ignore[no-untyped-call]
        for feature, names in (("anchor", "anchors and aliases (`&`, `*`)"), ("tag", "tags (`!`)")):
            if getattr(event, feature, None) is not None:
                cause = f"YAML {names} are not allowed; write the value out, or put it in quotes"
                raise CardError(self.path, _line(event), key or None, cause)
        return event

    def _node(self, key: str, depth: int) -> Node:
        event = self._take(key)
        node = Node(self.path, _line(event), key, "")
        if isinstance(event, yaml.ScalarEvent):
            return replace(node, value=event.value.translate(_SHOW))
        if depth >= limits.NESTING:
            raise node.error(f"lists and mappings are limited to {limits.NESTING} levels")
        assert isinstance(event, yaml.CollectionStartEvent)
        read = self._list if isinstance(event, yaml.SequenceStartEvent) else self._mapping
        node = replace(node, value=read(key, depth + 1, bool(event.flow_style)))
        self._take(key)
        return node

    def _list(self, key: str, depth: int, flow: bool) -> tuple[Node, ...]:
        entries: list[Node] = []
        while not self._at(yaml.SequenceEndEvent):
            entry = self._node(_dotted(key, str(len(entries) + 1)), depth)
            if flow and entries and _is_open(entries[-1]) and isinstance(entry.value, str):
                entry = _rejoined(entries.pop(), entry.value)
            entries.append(entry)
        return tuple(entries)

    def _mapping(self, key: str, depth: int, flow: bool) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        while not self._at(yaml.MappingEndEvent):
            label = self._node(key, depth)
            if not isinstance(label.value, str):
                raise label.error("a key must be a name, not a list or a mapping")
            name = label.value
            entry = replace(self._node(_dotted(key, name), depth), line=label.line)
            if flow and entry.value == "":
                if ":" in name:
                    raise entry.error("put a space after the colon")
                # A key without a value is what YAML makes of the text after a comma.
                last = next(reversed(entries), "")
                follows_text = last and isinstance(entries[last].value, str)
                if follows_text and (_is_open(entries[last]) or not name.isidentifier()):
                    entries[last] = _rejoined(entries[last], name)
                    continue
            if name in entries:
                raise entry.error(f"the key is repeated; it is also on line {entries[name].line}")
            entries[name] = entry
        return entries


def _line(event: yaml.Event) -> int:
    return event.start_mark.line + 1 if event.start_mark else 1


def _dotted(parent: str, child: str) -> str:
    return f"{parent}.{child}" if parent else child


def _is_open(node: Node) -> bool:
    """Whether YAML cut this text at a comma between parentheses."""
    return isinstance(node.value, str) and node.value.count("(") > node.value.count(")")


def _rejoined(node: Node, rest: str) -> Node:
    return replace(node, value=f"{node.value}, {rest}")


def _key_on(line: str) -> str | None:
    found = re.match(r"\s*(\w+)\s*:", line)
    return found[1] if found else None


#: What to do about a line that YAML rejects: the first pattern found in the line decides.
_ADVICE = (
    (r"^```", "remove the Markdown fence"),
    (r"^\s*\w+:[^\s]", "put a space after the colon"),
    (r"^\s*\w+\s*=", "write `key: value`, with a colon"),
    (r"^\s*-[^\s-]", "put a space after the `-` that starts a list entry"),
    (r"[:\-\[,] *\|.*\|", "write abs(x) for |x|"),
    (r'".*\\', "put text with a backslash in single quotes, or in none"),
    (r": +- ", "write a leading minus with no space after it, or put the formula in quotes"),
    (r": +>=? *\S", "name the variable in an inequality, as in `x > 0`"),
    (r"\{.*[\w^]\{", "put quotes round a value that holds braces"),
    (r"^[^{]*: .*:( |$)", "put quotes round text that holds a colon"),
    (r": +[%@`*&!|'\"]", "put quotes round the whole value"),
    (r"[\[{]", "check that the brackets match"),
    (r"", "check the indentation, and that each key ends with a colon"),
)


def _syntax_error(error: yaml.MarkedYAMLError, text: str, path: Path) -> CardError:
    # For something left unfinished, the place where it began says more than where that showed.
    unfinished = re.search("simple key|quoted scalar|flow [sm]", error.context or "")
    mark = error.context_mark if unfinished else error.problem_mark
    index = text.count("\n", 0, mark.index) if mark else 0
    line = text.split("\n")[index]
    advice = next(advice for pattern, advice in _ADVICE if re.search(pattern, line[:200]))
    return CardError(path, index + 1, _key_on(line), f"not valid YAML ({error.problem}); {advice}")
