"""What hosts' files show about secrets that were replaced without this state.

An old state cannot tell a file that was damaged from one that was rotated. So it never sends a secret to
a host that no longer has it, and makes a new one. A host that lies gains only a new secret of its own.
"""

from collections import Counter
from collections.abc import Collection, Iterator

from keystore.fingerprint import fingerprint
from provision.engine.snapshot import Snapshot
from provision.files.host_files import is_as_we_left_it
from provision.files.stores import chains_in, opened
from provision.model.files import (
    KEY_PASSWORD,
    KEYSTORE_PASSWORD,
    TRUSTSTORE_PASSWORD,
    File,
    KeystoreFile,
    PemFile,
    SecretFile,
    SettingsFile,
    TruststoreFile,
    carries_leaf,
)
from provision.model.observed import FileFacts
from provision.model.value import Secret
from provision.pki.certificates import described
from provision.pki.removed_certs import belongs_to
from provision.state.ledger import is_retired


class ChangedFiles:
    """The files that we gave one host, and that are no longer as we left them."""

    def __init__(self, snapshot: Snapshot, host: str) -> None:
        self.snapshot = snapshot
        self.host = host
        records, facts = snapshot.deployment(host).files, snapshot.facts[host].files
        self.given = [f for f in snapshot.managed_files(snapshot.desired.hosts[host]) if f.path in records]
        self.changed: dict[str, FileFacts | None] = {
            file.path: facts.get(file.path)
            for file in self.given
            if not is_as_we_left_it(facts.get(file.path), records[file.path])
        }

    def _of_kind(self, *kinds: type[File]) -> Iterator[tuple[File, FileFacts]]:
        for file in self.given:
            if isinstance(file, kinds) and (facts := self.changed.get(file.path)):
                yield file, facts

    def is_wiped(self) -> bool:
        """As the removal of a host leaves it."""
        records, facts = self.snapshot.deployment(self.host).files, self.snapshot.facts[self.host].files
        secret = [path for path, record in records.items() if record.kind in ("keytab", "whole")]
        return len(secret) > 1 and self.snapshot.scope.whole and facts.keys().isdisjoint(secret)

    def has_lost_leaf(self) -> bool:
        return any(carries_leaf(file) and file.path in self.changed for file in self.given)

    def has_later_leaf(self) -> bool:
        """One that was issued to it under an anchor of ours, and no earlier than the one on record."""
        state = self.snapshot.state
        record = state.hosts[self.host]
        newest = record.next_leaf or record.leaf
        chains = [chain for chain in self._chains() if chain] if newest else []
        if not (newest and chains and (ours := described(newest.chain[0]))):
            return False
        known = {leaf.fingerprint for leaf in (record.leaf, record.next_leaf) if leaf}
        return any(
            found.not_before >= ours.not_before
            and found.fingerprint not in known
            and not is_retired(state, "leaf", found.fingerprint)
            and belongs_to(chain[0], [self.host])
            and any(fingerprint(each) in state.anchors for each in chain[1:])
            for chain in chains
            if (found := described(chain[0]))
        )

    def _chains(self) -> Iterator[tuple[bytes, ...]]:
        passwords = self.snapshot.state.hosts[self.host].passwords
        for file, facts in self._of_kind(KeystoreFile, PemFile):
            yield from chains_in(file, facts, passwords)

    def lost_passwords(self) -> list[str]:
        """Those that no unchanged file has. If the host has changed one that works, that one is kept."""
        kept: set[str | None] = set()
        for file in self.given:
            if file.path in self.changed:
                continue
            if isinstance(file, SettingsFile):
                kept.update(setting.password for setting in file.settings.values())
            elif isinstance(file, KeystoreFile):
                kept.update([KEYSTORE_PASSWORD, KEY_PASSWORD])
            elif isinstance(file, TruststoreFile):
                kept.add(TRUSTSTORE_PASSWORD)
        return [name for name in self.snapshot.state.hosts[self.host].passwords if name not in kept]

    def lost_secrets(self) -> set[str]:
        return {
            file.secret for file in self.given if isinstance(file, SecretFile) and file.path in self.changed
        }

    def replaced_secrets(self) -> set[str]:
        """Those in whose place it has something that provision could have made, and has not retired."""
        state = self.snapshot.state
        return {
            file.secret
            for file, facts in self._of_kind(SecretFile)
            if isinstance(file, SecretFile) and facts.content and (ours := state.secrets.get(file.secret))
            if len(facts.content.value) == len(ours.value) and facts.content.value != ours.value
            if not is_retired(state, "secret", file.secret, Secret(facts.content.value))
        }

    def trusted(self) -> set[str] | None:
        """What its changed truststore holds. None if there is none, or it cannot be read."""
        password = self.snapshot.state.hosts[self.host].passwords.get(TRUSTSTORE_PASSWORD)
        found = next((opened(facts, password) for _, facts in self._of_kind(TruststoreFile)), None)
        return set(map(fingerprint, found.trusted)) if found and found.store else None


def secrets_replaced(snapshot: Snapshot, hosts: Collection[ChangedFiles]) -> set[str]:
    """On most of the holders that were looked at."""
    replaced = Counter(name for host in hosts for name in host.replaced_secrets())
    seen = (snapshot.desired.hosts[name] for name in snapshot.facts if name in snapshot.desired.hosts)
    holders = Counter(name for host in seen for name in set(host.secrets)) if replaced else Counter()
    return {name for name, count in replaced.items() if 2 * count > holders[name]}


def has_dropped_anchor(snapshot: Snapshot, hosts: Collection[ChangedFiles]) -> bool:
    """Whether most truststores have let go of an anchor that this state gave them."""
    anchors = snapshot.state.anchors

    def has_let_go(host: ChangedFiles) -> bool:
        trusted = host.trusted() or set()
        # An old disk lacks only issuers that are newer than all that it has.
        newest = max((anchors[name].generation for name in trusted if name in anchors), default=0)
        given = (name for name, e in anchors.items() if e.key and e.distributed and e.generation < newest)
        return not trusted.issuperset(given)

    return 2 * sum(map(has_let_go, hosts)) > len(snapshot.facts)
