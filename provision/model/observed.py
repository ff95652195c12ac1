"""What we ask a host, what it answers, and what we tell it to change."""

from typing import Literal

from provision.model.ssh_target import SshTarget
from provision.model.value import Secret, Value


class Query(Value, frozen=True):
    access: SshTarget
    # Each path, with a SHA-256 that we can recognise: a file that has it need not be sent.
    paths: dict[str, str | None]
    users: frozenset[str] = frozenset()
    groups: frozenset[str] = frozenset()


class FileFacts(Value, frozen=True):
    owner: str
    group: str
    mode: int
    digest: str  # SHA-256 in hex; empty for a folder.
    content: Secret | None  # None for a folder, and for a file whose digest the query named.
    kind: Literal["file", "folder"] = "file"


class HostFacts(Value, frozen=True):
    files: dict[str, FileFacts]  # A path is left out only if it is absent. Unreadable is an error.
    missing_users: frozenset[str] = frozenset()
    missing_groups: frozenset[str] = frozenset()


class Edit(Value, frozen=True):
    """`write` replaces a file whole; `access` sets owner, group and mode and leaves the mtime."""

    action: Literal["write", "access", "delete", "folder"]
    path: str
    expected: str | None  # The digest that it had when observed; None if it was absent.
    owner: str = ""
    group: str = ""
    mode: int = 0
    content: Secret | None = None


class ChangeSet(Value, frozen=True):
    """All of one host's edits. Every one is checked and staged before the first takes effect, in order."""

    access: SshTarget
    edits: tuple[Edit, ...]
