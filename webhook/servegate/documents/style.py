"""New values, written in the manner of the document that they go into."""

import json
import re
from dataclasses import dataclass
from typing import Any, Self

import yaml

from servegate.documents.layout import Node
from servegate.documents.scalars import resolve
from servegate.documents.write import to_yaml

_PLAIN_IN_FLOW = re.compile(r"\w[\w./-]*")
_UNFOLDED = 2**30


def column_of(source: str, offset: int) -> int:
    return offset - source.rfind("\n", 0, offset) - 1


def margin_of(source: str, offset: int) -> str:
    """The indentation of the line that holds `offset`."""
    line = source[offset - column_of(source, offset) : offset]
    return line[: len(line) - len(line.lstrip())]


@dataclass(frozen=True)
class Carried:
    """The text of an entry that moves, from its colon on, so that it keeps its comments."""

    value: Any
    text: str
    column: int

    def at(self, column: int) -> str:
        shift = column - self.column
        if shift < 0:
            return re.sub(rf"\n {{1,{-shift}}}", "\n", self.text)
        return re.sub(r"\n(?=.)", "\n" + " " * shift, self.text)


@dataclass(frozen=True)
class Style:
    is_json: bool
    # One level of indentation.
    step: str
    # What a list is indented by below its key: often nothing.
    list_step: str

    @classmethod
    def of(cls, source: str, root: Node) -> Self:
        if root.is_flow:
            first = root.entries[0].start if root.entries else root.start
            is_json = source[first] == '"' or (root.is_list and source[first] == "{")
            return cls(is_json, margin_of(source, first)[len(margin_of(source, root.start)) :], "")
        steps: dict[bool, str] = {}
        for node in root.walk():
            for entry in node.entries if node.is_block and not node.is_list else ():
                if entry.value.is_block:
                    inner = column_of(source, entry.value.entries[0].start)
                    width = inner - column_of(source, entry.start)
                    steps.setdefault(entry.value.is_list, " " * width)
        return cls(False, steps.get(False, "  "), steps.get(True, ""))

    def inline(self, value: Any, *, in_flow: bool, quote: str | None = None) -> str:
        """The value on one line. `quote` is the quoting style of the text that it replaces."""
        value = value.value if isinstance(value, Carried) else value
        if self.is_json or not isinstance(value, str | dict | list):
            return json.dumps(value, ensure_ascii=False)
        if isinstance(value, list):
            return f"[{', '.join(self.inline(item, in_flow=True) for item in value)}]"
        if isinstance(value, dict):
            pairs = (
                f"{self.inline(key, in_flow=True)}: {self.inline(child, in_flow=True)}"
                for key, child in value.items()
            )
            return f"{{{', '.join(pairs)}}}"
        if quote == "'" and value.isprintable():
            return "'" + value.replace("'", "''") + "'"
        if quote != '"' and value.isprintable() and resolve(value) == value:
            if _PLAIN_IN_FLOW.fullmatch(value):
                return value
            written = to_yaml([{"k": value}])[3:-1]
            if not in_flow and "\n" not in written:
                return written
        return yaml.dump(value, default_style='"', allow_unicode=True, width=_UNFOLDED).rstrip("\n")

    def in_flow(self, value: Any, margin: str | None, quote: str | None = None) -> str:
        """`margin` is given where the entries around it have a line each."""
        if self.is_json and margin is not None and self.step:
            spread = json.dumps(value, ensure_ascii=False, indent=self.step)
            return spread.replace("\n", f"\n{margin}")
        return self.inline(value, in_flow=True, quote=quote)

    def after_key(self, value: Any, margin: str) -> str:
        """What follows the colon of a key at `margin`."""
        if isinstance(value, Carried):
            return value.at(len(margin))
        if not (value and isinstance(value, dict | list)):
            return f" {self.inline(value, in_flow=False)}"
        margin += self.list_step if isinstance(value, list) else self.step
        return f"\n{margin}{self.block(value, margin)}"

    def block(self, value: Any, margin: str) -> str:
        """The value in block style, with every line but the first indented by `margin`."""
        if value and isinstance(value, list):
            lines = [f"- {self.block(item, margin + '  ')}" for item in value]
        elif value and isinstance(value, dict):
            lines = [
                f"{self.inline(key, in_flow=False)}:{self.after_key(child, margin)}"
                for key, child in value.items()
            ]
        else:
            return self.inline(value, in_flow=False)
        return f"\n{margin}".join(lines)
