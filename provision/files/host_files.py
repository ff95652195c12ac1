"""What one host's files should hold."""

from hashlib import sha256

import msgspec

from keystore.keytab import Entry
from provision.engine.snapshot import Snapshot
from provision.files import keytab as keytabs
from provision.files.wave_cache import WaveCache
from provision.model.files import (
    KEY_PASSWORD,
    KEYSTORE_PASSWORD,
    TRUSTSTORE_PASSWORD,
    File,
    KeystoreFile,
    KeytabFile,
    PemFile,
    SecretFile,
    SettingsFile,
    TruststoreFile,
    carries_leaf,
    carries_trust,
)
from provision.model.observed import FileFacts
from provision.state.schema import FileRecord, PrincipalRecord


def ours_in(file: File | None) -> tuple[str, ...]:
    if isinstance(file, KeytabFile):
        return file.principals
    return tuple(file.settings) if isinstance(file, SettingsFile) else ()


def is_as_we_left_it(facts: FileFacts | None, record: FileRecord | None) -> bool:
    return facts is not None and record is not None and facts.digest in (record.digest, record.pending_digest)


def is_unread(facts: FileFacts | None, record: FileRecord | None) -> bool:
    is_shared = record is not None and record.kind in ("keytab", "settings")
    return is_shared and facts is not None and facts.kind == "file" and facts.content is None


def access_wanted(
    file: File, facts: FileFacts | None, record: FileRecord | None = None
) -> tuple[str, str, int]:
    is_private = record is not None and record.private
    # A bundle's file has no owner if the build that wrote it was killed before its manifest.
    if facts is None or not facts.owner:
        return file.owner, file.group, file.mode & ~0o007 if is_private else file.mode
    if isinstance(file, SettingsFile) and file.keep_access:
        return facts.owner, facts.group, facts.mode
    if is_private:
        return facts.owner, facts.group, facts.mode & ~0o007
    return file.owner, file.group, file.mode


def would_widen(file: File, facts: FileFacts) -> bool:
    """Whether the inventory's owner, group and mode let someone read the file who cannot now."""
    if facts.mode & 0o004 or not facts.owner:
        return False
    is_new_group = file.mode & 0o040 and not (facts.mode & 0o040 and facts.group == file.group)
    return bool(file.mode & 0o004 or is_new_group or file.owner not in ("root", facts.owner))


class HostFiles:
    def __init__(self, snapshot: Snapshot, cache: WaveCache, host: str) -> None:
        self.snapshot = snapshot
        self.cache = cache
        self.host = host
        self.facts = snapshot.facts[host].files
        self.deployment = snapshot.deployment(host)
        record = snapshot.state.hosts.get(host)
        self.passwords = record.passwords if record else {}
        self.leaf = record.leaf if record and record.leaf and snapshot.may_serve(host, record.leaf) else None

    def keys_for(self, file: KeytabFile) -> dict[str, PrincipalRecord] | None:
        records = {name: self.snapshot.state.principals.get(name) for name in file.principals}
        usable = {
            name: record
            for name, record in records.items()
            if record and record.keys and not record.released and name in self.snapshot.kdc
        }
        return usable if len(usable) == len(records) else None

    def dropped_from(self, path: str, file: File | None) -> set[str]:
        record = self.deployment.files.get(path)
        return set(record.ours).difference(ours_in(file)) if record and record.clean_up else set()

    def merged_keytab(self, file: KeytabFile, present: list[Entry]) -> list[Entry]:
        # With no KDC to ask, a newer key on a host may well be the one that works.
        keep_newer = not self.snapshot.abilities.creates
        return keytabs.merged(
            present, self.keys_for(file) or {}, self.dropped_from(file.path, file), keep_newer
        )

    def content_hash(self, file: File) -> str | None:
        """Stands for all that the file should hold. None while a secret for it has yet to be made."""
        parts = self._ingredients(file)
        return None if None in parts else sha256(msgspec.msgpack.encode(parts)).hexdigest()[:32]

    def _ingredients(self, file: File) -> list[object]:
        if isinstance(file, KeytabFile):
            keys = self.keys_for(file)
            if keys is None:
                return [None]
            oldest = [record.oldest_kvno for record in keys.values()]
            return [keytabs.wanted_entries(keys), oldest, sorted(self.dropped_from(file.path, file))]
        if isinstance(file, SettingsFile):
            named = [setting.password for setting in file.settings.values() if setting.password]
            return [file.settings, *map(self.passwords.get, named)]
        if isinstance(file, SecretFile):
            return [self.snapshot.state.secrets.get(file.secret)]
        return self._store_ingredients(file)

    def _store_ingredients(self, file: File) -> list[object]:
        parts: list[object] = []
        if carries_leaf(file):
            parts += [self.leaf and self.leaf.fingerprint]
        if carries_trust(file):
            parts += [self.cache.trust_digest, self.cache.inherited(self.host)]
            if isinstance(file, PemFile):
                parts += ["issuers as roots"]  # Release 0.1.0 wrote the issuers as they are.
        if self.snapshot.desired.tls and isinstance(file, KeystoreFile | TruststoreFile):
            names = [KEYSTORE_PASSWORD, KEY_PASSWORD] if carries_leaf(file) else [TRUSTSTORE_PASSWORD]
            parts += [self.snapshot.desired.tls.format, *map(self.passwords.get, names)]
        return parts

    def plain_content(self, file: File) -> bytes:
        """Of the files whose bytes follow from their meaning."""
        if isinstance(file, SecretFile):
            return self.snapshot.state.secrets[file.secret].value
        from keystore import pem

        if self.leaf and carries_leaf(file):
            is_key = getattr(file, "holds", "") == "key"
            return pem.key_to_pem(self.leaf.key.value) if is_key else pem.certificates_to_pem(self.leaf.chain)
        trusted = self.cache.trusted_on(self.host) | self.cache.issuers_as_roots
        return pem.certificates_to_pem([der for _, der in sorted(trusted.items())])
