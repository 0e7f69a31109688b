# SPDX-License-Identifier: LGPL-3.0-or-later
"""Finding the fault in a malformed filter.

ldb's parser says only that it failed, and ignores whatever follows a complete filter.
This takes RFC 4515 with ldb's liberties: spaces between terms, and one term without brackets.
"""

from __future__ import annotations

import re

from ._native import Error

_SPACE = re.compile(r"\s*")
_ATTRIBUTE = re.compile(r"[A-Za-z0-9@][A-Za-z0-9.-]*")
_OPERATOR = re.compile(r"(?:[~<>]|(?::[A-Za-z0-9.-]+){0,2}:)?=")
_VALUE = re.compile(r"(?:[^()\\\0]|\\[0-9A-Fa-f]{2})*")
_TERM_START = re.compile(rf"(?:^|\()\s*({_ATTRIBUTE.pattern})\s*[:=<>~]")
_ONLY_WILDCARDS = re.compile(r"\s*\*{2,}\s*")
_BARE_VALUE = re.compile(r"(?:[^()&|\\\0]|\\[0-9A-Fa-f]{2})*")


class FilterError(Error):
    """A malformed filter. `position` counts characters from 1."""

    def __init__(self, text: str, index: int, expected: str) -> None:
        self.position = index + 1
        where = f"at {text[index : index + 20]!r}" if index < len(text) else "at the end"
        super().__init__(f"filter: malformed at character {self.position}, {where}; {expected}")


def check(text: str) -> None:
    """Raises FilterError unless `text` is exactly one filter."""
    at = _skip(_SPACE, text, 0)
    at = _bracketed(text, at) if text.startswith("(", at) else _term(text, at, _BARE_VALUE)
    if at < len(text):
        raise FilterError(text, at, "the filter ended before this; join terms with (&...)")


def attributes(text: str) -> list[str]:
    """Returns the attribute of each term of a good filter."""
    return _TERM_START.findall(text)


def _bracketed(text: str, at: int) -> int:
    """Reads one filter in brackets. It keeps its own stack, so depth costs no recursion."""
    operators: list[str] = []
    while True:
        at = _expect("(", text, at)
        if text.startswith(("&", "|", "!"), at):
            operators.append(text[at])
            at = at + 1 if text[at] == "!" else _skip(_SPACE, text, at + 1)
            continue
        at = _expect(")", text, _term(text, at, _VALUE))
        while operators and (operators[-1] == "!" or not text.startswith("(", at)):
            at = _expect(")", text, at)
            operators.pop()
        if not operators:
            return at


def _term(text: str, start: int, value: re.Pattern[str]) -> int:
    at = _skip(_ATTRIBUTE, text, start)
    if at == start:
        raise FilterError(text, at, "expected an attribute name")
    operator = _OPERATOR.match(text, _skip(_SPACE, text, at))
    if operator is None:
        raise FilterError(text, at, "expected =, >=, <=, ~= or :RULE:=")
    at = _skip(value, text, operator.end())
    if text.startswith("\\", at):
        raise FilterError(text, at, "expected two hex digits after it; a backslash is \\5c")
    if text.startswith("(", at):
        raise FilterError(text, at, "expected ')'; in a value, a bracket is \\28")
    if operator[0] == "=" and _ONLY_WILDCARDS.fullmatch(text, operator.end(), at):
        raise FilterError(text, text.index("*", operator.end()) + 1, "one * is enough")
    return at


def _expect(bracket: str, text: str, at: int) -> int:
    if not text.startswith(bracket, at):
        raise FilterError(text, at, f"expected '{bracket}'")
    return _skip(_SPACE, text, at + 1)


def _skip(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at
