"""Which of the names that the inventory gives a host may go in its certificate now.

A client that checks the root's name constraints refuses a whole certificate over one name outside them.
So the root is widened first, with consent, and a host that is serving takes the new name only once such
clients have had time to fetch that root. A name that is in use is never taken away.
"""

from collections.abc import Iterator
from functools import cached_property

from provision.engine.reasons import Reason, WaitReason
from provision.engine.snapshot import Snapshot
from provision.engine.steps import CLUSTER, Step, Wait, WidenRoot
from provision.model.desired import Host, TlsSettings
from provision.model.errors import ProvisionError
from provision.model.value import Value
from provision.pki.domains import Domains, cluster_domains, names_of
from provision.report.phrases import of_wait
from provision.state.schema import HostRecord


class Review(Value, frozen=True):
    left_out: tuple[str, ...] = ()
    needs: tuple[Step | Wait, ...] = ()


class NamePlanner:
    def __init__(self, snapshot: Snapshot, tls: TlsSettings) -> None:
        self.snapshot = snapshot
        self.tls = tls
        roots = snapshot.state.cluster.roots if tls.has_own_root else ()
        self._roots = [(Domains(root.permitted), root.announced) for root in roots if root.permitted]

    @cached_property
    def domains(self) -> Domains:
        return cluster_domains(self.snapshot.desired)

    def strays(self) -> Wait | None:
        """For the names that a new root would not permit."""
        names = (name for host in self.snapshot.desired.hosts.values() for name in names_of(host))
        outside = tuple(name for name in dict.fromkeys(names) if not self.domains.covering(name))
        return Wait(CLUSTER, WaitReason.STRAY_NAME, names=outside) if outside else None

    def check_for_new_root(self) -> None:
        if strays := self.strays():
            raise ProvisionError(f"No root was made, since {of_wait(strays)}.")

    def review(self, host: Host, record: HostRecord) -> Review:
        if self.tls.signed_by == "company":
            return Review()  # That CA decides.
        newest = record.next_leaf or record.leaf
        borne = newest.names if newest else ()
        new = [name for name in names_of(host) if name not in borne]
        barred = [name for name in (names_of(host) if self._roots else new) if not self._is_permitted(name)]
        is_serving = record.leaf is not None and not record.reissue
        early = {name: known for name in new if is_serving and (known := self._known_from(name))}
        if not (barred or early):
            return Review()
        needs = list(self._to_permit(host, barred))
        if early:
            needs.append(
                Wait(host.name, WaitReason.NAME_ANNOUNCED, None, (*early,), host.name, max(early.values()))
            )
        return Review(tuple(name for name in new if name in barred or name in early), tuple(needs))

    def _is_permitted(self, name: str) -> bool:
        if self._roots:
            return all(permitted.covering(name) for permitted, _ in self._roots)
        return bool(self.domains.covering(name)) or name in self._in_use

    def _known_from(self, name: str) -> float | None:
        """Until when outside clients may hold a root that does not permit it, if that is still to come."""
        times = [
            min((announced.get(entry, 0) for entry in permitted.covering(name)), default=0)
            for permitted, announced in self._roots
        ]
        return latest if (latest := max(times, default=0)) > self.snapshot.now else None

    def _to_permit(self, host: Host, barred: list[str]) -> Iterator[Step | Wait]:
        covering = {name: self.domains.covering(name) for name in barred}
        if entries := {each[-1] for each in covering.values() if each}:
            yield WidenRoot(host.name, Reason.WIDEN_ROOT, tuple(sorted(entries)))
        if strays := tuple(name for name in barred if not covering[name]):
            yield Wait(host.name, WaitReason.STRAY_NAME, names=strays)

    @cached_property
    def _in_use(self) -> set[str]:
        """Under a CA from before there were constraints, a new host may join a name that others serve."""
        records = self.snapshot.state.hosts.values()
        return {name for record in records if record.leaf for name in record.leaf.names}
