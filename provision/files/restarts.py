"""Which roles have to restart for some file changes to take effect."""

from collections.abc import Iterable

from provision.engine.steps import FileChange
from provision.model.desired import Desired


def roles_to_restart(desired: Desired, changes: Iterable[FileChange]) -> dict[str, set[str]]:
    """By host. A role with a command of its own is left to that."""
    found: dict[str, set[str]] = {}
    for change in changes:
        if not change.restart or change.host not in desired.hosts:
            continue
        file = change.file or next(
            (f for f in desired.hosts[change.host].files if f.path == change.path), None
        )
        for role in file.roles if file else ():
            if desired.roles[role].restart_order is not None and not desired.roles[role].on_change:
                found.setdefault(change.host, set()).add(role)
    return found
