"""The manual's links lead somewhere, and the commands and options that it shows exist."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from provision.cli.main import app

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^ *```.*?^ *```", re.M | re.S)
PROVISION = get_command(app)


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def broken_links(page, text):
    prose = re.sub(r"`[^`]+`", "", FENCED.sub("", text))
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield link


def commands_in(text):
    """Those in backquotes may leave out the word `provision` if they show an option."""
    yield from re.findall(r"^ *(?:\$ |command: )?provision ([a-z-].*)", "\n".join(typed(text)), re.M)
    for span in re.findall(r"`([^`]+)`", FENCED.sub("", text)):
        first, *rest = span.split() or [""]
        if first == "provision":
            yield " ".join(rest)
        elif first in PROVISION.commands and "--" in span:
            yield span


def typed(text):
    """The lines of code, less what commands printed."""
    for block in FENCED.findall(text):
        yield from (line for line in block.splitlines() if "$ provision" not in block or "$ " in line)
    yield from re.findall(r"^    +provision .*", FENCED.sub("", text), re.M)


def exists(line):
    words = [word.strip("[]") for word in shlex.split(re.split(r" [|>;&#]", line)[0])]
    command = PROVISION
    while hasattr(command, "commands") and words and words[0][0].islower():
        if not (command := command.commands.get(words.pop(0))):
            return False
    options = {"--help", "--debug", *(name for each in command.params for name in each.opts)}
    return all(word.partition("=")[0] in options for word in words if word.startswith("-"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve_and_commands_exist(page):
    text = page.read_text()
    assert list(broken_links(page, text)) == []
    assert [line for line in commands_in(text) if not exists(line)] == []


def test_faults_are_noticed():
    links = "[a](rotation.md#keys) [b](rotation.md#locks) [c](nowhere.md) [d](#keys)"
    assert list(broken_links(ROOT / "docs/ssh.md", links)) == ["rotation.md#locks", "nowhere.md", "#keys"]
    text = "`provision node evict`, `rotate ca --root`, `plan --yes`\n```\n$ provision apply --force\n```"
    assert [line for line in commands_in(text) if not exists(line)] == [
        "apply --force",
        "node evict",
        "plan --yes",
    ]
