"""Where a host keeps the notice of thefts."""

from hashlib import sha256

from provision.model.desired import Host
from provision.model.files import File, KeytabFile, carries_leaf, carries_trust

_PREFIX = "/.provision-stolen-"


class NoticeFile(File, frozen=True, kw_only=True):
    pass


def notice_name(identity: str) -> str:
    """Two clusters may share a folder."""
    return _PREFIX + sha256(f"notice {identity}".encode()).hexdigest()[:8]


def is_notice(path: str) -> bool:
    return _PREFIX in path


def notice_file(host: Host, identity: str) -> NoticeFile | None:
    """Beside its first keytab or store, where we are sure to be able to write."""
    keyed = (f for f in host.files if isinstance(f, KeytabFile) or carries_leaf(f) or carries_trust(f))
    if (beside := next(keyed, None)) is None or host.external:
        return None
    path = beside.path.rpartition("/")[0] + notice_name(identity)
    return NoticeFile(path=path, owner=beside.owner, group=beside.group, mode=0o400, part=beside.part)
