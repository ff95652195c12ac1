"""The Fair Scheduler's allocation file. A key names a queue and an ACL: `root.etl/aclSubmitApps`."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING
from xml.parsers import expat

from provision.formats.errors import FormatError
from provision.formats.text import MAX_DEPTH, check_key, check_one_line
from provision.formats.xml_scan import MAX_ELEMENTS, parse_xml

if TYPE_CHECKING:
    from xml.dom.minidom import Document, Element

ROOT = "root"
_QUEUE_TAGS = ("queue", "pool")
_ACLS = ("aclSubmitApps", "aclAdministerApps")
_NEW_FILE = b"<allocations>\n</allocations>\n"
_STEP = "  "


def read(content: bytes) -> dict[str, str]:
    return {
        f"{name}/{acl.tagName}": getattr(acl.firstChild, "data", "")
        for name, queue in _queues(_parse(content)[1], "")
        for acl in _children(queue, _ACLS)
    }


def edit(content: bytes, changes: Mapping[str, str | None]) -> bytes:
    """A queue that is missing is added, and stays when its ACL is removed."""
    present = read(content)
    changes = {key: value for key, value in changes.items() if present.get(key) != value}
    if not changes:
        return content
    document, top = _parse(content)
    for key, value in changes.items():
        check_key(key, rf"{ROOT}(\.[^./]+)*/({'|'.join(_ACLS)})")
        name, tag = key.split("/")
        for queue in [each for its_name, each in _queues(top, "") if its_name == name]:
            for acl in _children(queue, (tag,)):
                _detach(acl)
        if value is not None:
            check_one_line(key, value)
            acl = document.createElement(tag)
            acl.appendChild(document.createTextNode(value))
            _attach(document, _queue(document, top, name), acl)
    parts = ['<?xml version="1.0" encoding="UTF-8"?>', *(node.toxml() for node in document.childNodes)]
    return "\n".join([*parts, ""]).encode()


def _parse(content: bytes) -> tuple["Document", "Element"]:
    from xml.dom.minidom import parseString

    content = content if content.strip() else _NEW_FILE
    _check(content)
    document = parseString(content)
    top = document.documentElement
    if top is None or top.tagName != "allocations":
        raise FormatError("not an allocation file: the outer element is not <allocations>")
    return document, top


def _check(content: bytes) -> None:
    """Before a tree is built, which takes far more memory, and is walked by recursion."""
    open_tags: list[str] = []

    def start(tag: str, _: object) -> None:
        open_tags.append(tag)
        if len(open_tags) > MAX_DEPTH:
            raise FormatError(f"elements are nested more than {MAX_DEPTH} deep")

    def refuse_entities(*_: object) -> None:
        raise FormatError("it declares entities, which provision never expands")

    if content.count(b"<") > MAX_ELEMENTS:
        raise FormatError(f"more than {MAX_ELEMENTS:,} tags, the limit for a settings file")
    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler, parser.EndElementHandler = start, lambda _: open_tags.pop()
    parser.EntityDeclHandler = refuse_entities
    parse_xml(parser, content)


def _children(parent: "Element", tags: tuple[str, ...]) -> list["Element"]:
    from xml.dom.minidom import Element

    return [node for node in parent.childNodes if isinstance(node, Element) and node.localName in tags]


def _queues(parent: "Element", above: str) -> Iterator[tuple[str, "Element"]]:
    """The outermost queues are below the root, whether or not the file spells it out."""
    for queue in _children(parent, _QUEUE_TAGS):
        own = queue.getAttribute("name").strip()
        name = ROOT if not above and own.lower() == ROOT else f"{above or ROOT}.{own}"
        yield name, queue
        yield from _queues(queue, name)


def _queue(document: "Document", top: "Element", name: str) -> "Element":
    if found := [each for its_name, each in _queues(top, "") if its_name == name]:
        return found[-1]
    above, _, own = name.rpartition(".")
    queue = document.createElement("queue")
    queue.setAttribute("name", own)
    if not above and _children(top, ("include",)):
        raise FormatError(f'it includes other files; put all its queues inside <queue name="{ROOT}">')
    # The scheduler refuses a file in which other queues stand beside the root.
    beside = [] if above else _children(top, _QUEUE_TAGS)
    _attach(document, _queue(document, top, above) if above else top, queue)
    for each in beside:
        _attach(document, queue, _detach(each))
    return queue


def _attach(document: "Document", parent: "Element", child: "Element") -> None:
    depth, node = 0, parent.parentNode
    while node is not None and node is not document:
        depth, node = depth + 1, node.parentNode
    last = parent.lastChild
    if last is None or last.nodeType != last.TEXT_NODE:
        last = parent.appendChild(document.createTextNode("\n" + _STEP * depth))
    parent.insertBefore(document.createTextNode("\n" + _STEP * (depth + 1)), last)
    parent.insertBefore(child, last)


def _detach(element: "Element") -> "Element":
    from xml.dom.minidom import Element

    before, parent = element.previousSibling, element.parentNode
    if isinstance(parent, Element):
        if before is not None and before.nodeType == before.TEXT_NODE:
            parent.removeChild(before)
        parent.removeChild(element)
    return element
