"""How a cluster's mark on a principal is written on the KDC."""

import re
import zlib
from collections.abc import Iterable

from provision.kdc.common import DAY, MAX_RENEWABLE_LIFE
from provision.model.kerberos import KdcEntry, Mark
from provision.model.principal import Principal

ATTRIBUTE = "provision"  # Of MIT's string attributes.
_TEXT = re.compile(r"provision:(\w+):([\w.-]*)")


def text_of(mark: Mark) -> str:
    return f"provision:{mark.state}:{mark.cluster}"


def found_in(text: str) -> Mark | None:
    found = _TEXT.search(text)
    return Mark(found[1], found[2]) if found else None


def description(mark: Mark, before: str = "") -> str:
    """With whatever an administrator had written there."""
    theirs = _TEXT.sub("provision", before).replace("Managed by provision", "").strip()
    return f"{theirs} Managed by {text_of(mark)}".strip()


def provisional_life(mark: Mark) -> int:
    """`addprinc` takes no string attribute. Until `setstr`, this renewable life stands for the mark."""
    return MAX_RENEWABLE_LIFE + 1 + zlib.crc32(mark.state.encode()) % (DAY - 1)


def is_provisional(entry: KdcEntry, mark: Mark) -> bool:
    return entry.mark is None and entry.max_renewable_life == provisional_life(mark)


def service_stems(principals: Iterable[str]) -> list[str]:
    """What these service names have in common with another cluster's: `hdfs` of `hdfs-prod/HOST`."""
    return sorted({each.primary.partition("-")[0] for each in map(Principal.of, principals) if each.instance})
