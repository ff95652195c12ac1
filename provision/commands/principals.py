"""Single principals, outside the loop."""

from collections.abc import Sequence

from keystore import enctypes, keytab
from provision.desired import principals
from provision.desired.facts import TemplateError
from provision.files.keytab import wanted_entries
from provision.kdc.contract import Kdc
from provision.kerberos.key_matching import is_current
from provision.kerberos.neighbours import name_of
from provision.model.desired import Desired
from provision.model.errors import ProvisionError, UsageError
from provision.state.records import Records
from provision.state.schema import PrincipalRecord


def qualified(desired: Desired, name: str) -> str:
    try:
        return principals.qualified(name, desired.kdc.realm)
    except TemplateError as error:
        raise UsageError(f"{error}.") from None


def keytab_of(desired: Desired, records: Records, kdc: Kdc, names: Sequence[str]) -> bytes:
    entries, allowed = kdc.observe(names), enctypes.AES.union(desired.kdc.enctypes)
    wanted = {}
    for name in names:
        entry, record = entries.get(name), records.principals.get(name)
        if entry is None:
            raise ProvisionError(
                f"The KDC has no {name}. Add it under `keytabs` and apply, or check the name."
            )
        if (mark := entry.mark) and mark.state != records.identity and mark.cluster != desired.kdc.cluster:
            raise ProvisionError(f"{name} belongs to {name_of(mark)}. Export it with that one's inventory.")
        keys = tuple(key for key in entry.current if key.secret and key.enctype in allowed)
        if not keys and record and is_current(entry, record.keys):
            keys = record.current
        if not keys:
            raise ProvisionError(f"The KDC will not export an AES key of {name}, and the state holds none.")
        wanted[name] = PrincipalRecord(owned=False, keys=keys)
    return keytab.encode(wanted_entries(wanted))
