"""What is known about one host's files in a wave."""

from provision.engine.snapshot import Snapshot
from provision.files.wave_cache import WaveCache
from provision.model.files import (
    File,
)
from provision.model.observed import FileFacts
from provision.state.schema import FileRecord


def is_as_we_left_it(facts: FileFacts | None, record: FileRecord | None) -> bool:
    return facts is not None and record is not None and facts.digest in (record.digest, record.pending_digest)


def is_unread(facts: FileFacts | None, record: FileRecord | None) -> bool:
    is_shared = record is not None and record.kind in ("keytab", "settings")
    return is_shared and facts is not None and facts.kind == "file" and facts.content is None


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
