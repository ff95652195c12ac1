"""hadoop-env.sh and its like. A key is a variable; its value is what a marked line of ours gives it.

Flags, which start with a hyphen, are appended to what the variable holds, and so are items, which start with
a comma. Any other value replaces that. A key that is a path, with the value `source`, reads that file too.
"""

import re
from collections.abc import Mapping

from provision.formats.text import Line, Splice, appended, check_key, check_one_line, lines, spliced

_NAME = r"[A-Za-z_][A-Za-z0-9_]*+"
_MARK = "# managed by provision"
_OURS = re.compile(rf"""export ({_NAME})=(?:"\$\{{\1:\+\$\1 ?\}}")?'((?:[^']|'\\'')*+)' {_MARK}""")
_PATH = r"/[\w.+@/-]++"
_SOURCED = re.compile(rf"\[ ! -r ({_PATH}) \] \|\| \. \1 {_MARK}")
_QUOTE = r"'\''"


def read(text: str) -> dict[str, str]:
    """Leaves out a variable that a later line overwrites."""
    values = {}
    for line in lines(text):
        if ours := _OURS.fullmatch(line.text):
            values[ours[1]] = ours[2].replace(_QUOTE, "'")
        elif sourced := _SOURCED.fullmatch(line.text):
            values[sourced[1]] = "source"
        elif values and not line.text.lstrip().startswith("#"):
            assigned = set(re.findall(rf"(?<![\w.$-])({_NAME})=", line.text))
            for name in assigned - set(re.findall(rf"\$\{{?({_NAME})", line.text)):
                values.pop(name, None)
    return values


def edit(text: str, changes: Mapping[str, str | None]) -> str:
    present = read(text)
    ours: dict[str, list[Line]] = {}
    for line in lines(text):
        if found := _OURS.fullmatch(line.text) or _SOURCED.fullmatch(line.text):
            ours.setdefault(found[1], []).append(line)
    splices, added = [], []
    for name, flags in changes.items():
        if flags is not None and present.get(name) == flags and len(ours[name]) == 1:
            continue
        splices += [Splice(line.start, line.end) for line in ours.get(name, [])]
        if flags is not None:
            added.append(_render(name, flags))
    return appended(spliced(text, splices), added)


def _render(name: str, flags: str) -> str:
    if flags == "source" and re.fullmatch(_PATH, name):
        return f"[ ! -r {name} ] || . {name} {_MARK}"
    check_key(name, _NAME)
    check_one_line(name, flags)
    quoted = flags.replace("'", _QUOTE)
    gap = {"-": " ", ",": ""}.get(flags[:1])
    before = "" if gap is None else f'"${{{name}:+${name}{gap}}}"'
    return f"export {name}={before}'{quoted}' {_MARK}"
