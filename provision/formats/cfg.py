"""container-executor.cfg and taskcontroller.cfg: bare `key=value` lines, of which the first wins.

A key under `[docker]` is called `docker/key`. Older executors trim nothing, not even a carriage return,
so a line that is not bare is rewritten, and our lines end in a plain line feed.
"""

from collections.abc import Iterator, Mapping

from provision.formats.errors import FormatError
from provision.formats.text import Line, Splice, check_key, check_one_line, check_section, lines, spliced


def read(text: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for key, value, _ in _entries(text):
        if value:
            values.setdefault(key, value)
    return values


def edit(text: str, changes: Mapping[str, str | None]) -> str:
    """An empty value removes the key, since the executor refuses a line without one."""
    wanted = {key: _bare_line(key, value) for key, value in changes.items() if value}
    splices = []
    for key, value, line in _entries(text):
        if key in wanted and value:
            indent = line.indent if "/" in key else ""
            splices.append(Splice(line.start, line.end, indent + wanted.pop(key)))
            if line.end == len(text) and splices[-1].text == text[line.start :] + "\n":
                splices.pop()
        elif key in changes and not (value and changes[key]):
            splices.append(Splice(line.start, line.end))
    text = spliced(text, splices)
    for key, bare in wanted.items():
        text = _add(text, key.rpartition("/")[0], bare)
    return text


def _bare_line(key: str, value: str) -> str:
    check_key(key, r"([\w.-]+/)?[\w.-]+")
    check_one_line(key, value)
    if value != value.strip() or "#" in value or "=" in value:
        raise FormatError(f"the value of {key} cannot hold # or =, or start or end with a space")
    return f"{key.rpartition('/')[2]}={value}\n"


def _add(text: str, section: str, bare: str) -> str:
    position = None if section else 0
    for current, content, line in _contents(text):
        if current == section:
            position = line.end
        elif not section and content:
            break
    if position is None:
        position, bare = len(text), f"[{section}]\n  {bare}"
    elif section:
        bare = "  " + bare
    if position and text[position - 1] != "\n":
        bare = "\n" + bare
    return text[:position] + bare + text[position:]


def _contents(text: str) -> Iterator[tuple[str, str, Line]]:
    """Each line's section, and what is left of the line without its comment."""
    section = ""
    for line in lines(text):
        content = line.text.partition("#")[0].strip(" \t\r")
        if content.startswith("[") and content.endswith("]"):
            section = content[1:-1]
            check_section([section], line)
        yield section, content, line


def _entries(text: str) -> Iterator[tuple[str, str, Line]]:
    for section, content, line in _contents(text):
        key, equals, value = content.partition("=")
        if equals and not content.startswith("["):
            yield f"{section}/{key.strip()}" if section else key.strip(), value.strip(), line
