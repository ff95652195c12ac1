"""Taking ownership of existing principals, and choosing principals by glob."""

from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

from provision.model.errors import UsageError
from provision.model.principal import Principal
from provision.model.value import replace
from provision.state.records import Records


def matching(patterns: Sequence[str], principals: Iterable[str]) -> list[str]:
    """Only principals that the inventory names or once named are offered, so no glob can reach krbtgt."""
    names = list(principals)
    found: dict[str, None] = {} if patterns else dict.fromkeys(names)
    for pattern in patterns:
        hits = [n for n in names if fnmatchcase(n if "@" in pattern else Principal.of(n).name, pattern)]
        if not hits:
            raise UsageError(f"No principal matches {pattern!r}. `provision principals` lists them.")
        found |= dict.fromkeys(hits)
    return list(found)


def adopt(records: Records, names: Collection[str]) -> None:
    with records.transaction():
        for name in names:
            records.principals[name] = replace(records.principals[name], owned=True, unconfirmed=False)
        records.note("adopt principal", names)
