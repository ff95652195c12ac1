"""From an inventory's path to the things that commands work with."""

import getpass
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from provision.desired.cluster import desire
from provision.desired.layers import access_to_state
from provision.inventory.loading import load
from provision.inventory.names import select
from provision.model.errors import ProvisionError
from provision.model.external import PATH, is_external
from provision.model.tty import interactive
from provision.state.fence import fenced

if TYPE_CHECKING:
    from provision.engine.outcome import Clock
    from provision.hosts.target import Target
    from provision.kdc.contract import Kdc
    from provision.state.backend import StateBackend
    from provision.state.store import State
    from provision.transport.pool import Pool


def open_pool() -> "closing[Pool]":
    from provision.transport.pool import Pool

    return closing(Pool((lambda: getpass.getpass("Password for sudo: ")) if interactive() else None))


class Project:
    def __init__(self, path: Path, edited: str | None = None, *, is_limited: bool = False) -> None:
        """With `edited`, the inventory as it will be once `save` has written that text."""
        self.path = path
        self.inventory = load(path, edited)
        self.desired = desire(self.inventory, lazily=is_limited)
        self._edited = edited
        self._original: str | None = None
        self._before: Project | None = None

    @property
    def text(self) -> str:
        return self.path.read_bytes().decode()

    def edit(self, change: Callable[[str], str]) -> "Project":
        text = self.text
        project = Project(self.path, change(text))
        project._original, project._before = text, self
        return project

    @property
    def before(self) -> "Project":
        """As it was before `edit`."""
        return self._before or self

    def follow(self, state: "State") -> None:
        """From here on, `desired` has the names and files that the cluster in this state goes by."""
        from provision.state.records import Records

        if conventions := Records(state).cluster.conventions_in_use:
            for project in {self, self.before}:
                project.desired = project.desired.under(conventions)

    def save(self) -> None:
        from provision.state.durable import write_whole

        if self._edited is None:
            return
        if self.text != self._original:
            raise ProvisionError(f"{self.path} changed while this command was starting. Run it again.")
        target = self.path.resolve()
        write_whole(target, self._edited.encode(), stat.S_IMODE(target.stat().st_mode))

    def own_files(self) -> dict[str, bytes]:
        """The inventory, and the playbooks and certificates beside it that it refers to."""
        return {name: content for name, content in self._files().items() if not name.startswith("../")}

    def _files(self) -> dict[str, bytes]:
        document, folder = self.inventory.document, self.inventory.path.parent
        paths = [Path(self.inventory.resolve(root)) for root in getattr(document.tls, "roots", ())]
        if document.playbooks:
            paths += sorted(Path(self.inventory.resolve(document.playbooks)).glob("*.y*ml"))
        return {os.path.relpath(path, folder): path.read_bytes() for path in (self.inventory.path, *paths)}

    def select(self, patterns: list[str] | None) -> frozenset[str] | None:
        return frozenset(select(patterns, self.desired.hosts, self.desired.groups)) if patterns else None

    @property
    def is_shared(self) -> bool:
        return self.inventory.state.startswith("ssh://")

    @property
    def _state_has_other_users(self) -> bool:
        """Whether another copy of this inventory would name the same state."""
        if self.is_shared or self.inventory.document.state.startswith(("/", "~", "..")):
            return True
        return not Path(self.inventory.state).resolve().is_relative_to(self.inventory.path.parent.resolve())

    @contextmanager
    def place(self) -> Iterator["StateBackend"]:
        if not self.is_shared:
            from provision.state.folder import Folder

            yield Folder(Path(self.inventory.state))
            return
        from provision.hosts.shared_state import SharedState

        with self.pool() as pool:
            folder = urlsplit(self.inventory.state).path
            yield SharedState(self.inventory.state, access_to_state(self.inventory), folder, pool)

    @contextmanager
    def state(self, *, write: bool, recover: bool = False) -> Iterator["State"]:
        from provision.commands.old_state import opened

        with self.place() as place, opened(place, write=write, recover=recover) as state:
            self.follow(state)
            state.inventory_commit = cache(self._commit)
            if write and self._state_has_other_users:
                from provision.state.revisions import newest_inventory

                inventory = self.inventory
                with newest_inventory(state, inventory.path, self._files, inventory.document.supersedes):
                    yield state
            else:
                yield state

    def _commit(self) -> str:
        from provision.state.git import commit_of

        return commit_of(self.inventory.path)

    def pool(self) -> "closing[Pool]":
        return open_pool()

    @contextmanager
    def kdc(self, *, write: bool, recover: bool = False) -> Iterator[tuple["State", "Pool", "Kdc"]]:
        from provision.kdc.backends import open_kdc

        with self.state(write=write, recover=recover) as state, self.pool() as pool:
            yield state, pool, fenced(open_kdc(self.desired.kdc, state, pool), state.check_lock)

    @contextmanager
    def cluster(
        self, *, write: bool, out: Path | None, recover: bool = False
    ) -> Iterator[tuple["State", "Kdc", "Target", "Clock"]]:
        """With `out`, that folder stands for the hosts."""
        from provision.engine.outcome import Clock

        with (
            self.kdc(write=write, recover=recover) as (state, pool, kdc),
            closing(self._target(state, pool, out)) as target,
        ):
            yield state, kdc, target if out else fenced(target, state.check_lock), Clock()

    def _target(self, state: "State", pool: "Pool", out: Path | None) -> "Target":
        if out:
            from provision.hosts.folder import BuildFolder

            return BuildFolder(out)
        from provision.hosts.external import WithExternalKeytabs
        from provision.state.records import Records

        def delivered(name: str) -> str:
            deployment = Records(state).deployments.get(name)
            return deployment.files[PATH].digest if deployment and PATH in deployment.files else ""

        hosts = self.desired.hosts
        keytabs = {name: each for name in filter(is_external, hosts) if (each := hosts[name].external)}
        return WithExternalKeytabs(pool, keytabs, str(self.inventory.path.parent), delivered)
