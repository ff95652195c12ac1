"""A one-way trust: the key that two realms share, and what the other realm's administrator has to run."""

from keystore import enctypes
from provision.desired.hadoop import section_of
from provision.inventory.loading import Inventory
from provision.inventory.source import suggest
from provision.model.errors import UsageError

# The types that Windows, MIT and every JDK have in common.
ENCTYPES = (enctypes.AES256_SHA1, enctypes.AES128_SHA1)
# Any user of the other realm can guess at the password offline, and then pose as all of them.
MIN_PASSWORD = 20


def trust_principal(inventory: Inventory, other: str) -> str:
    trusts = section_of(inventory.document).trusts
    if other not in trusts:
        raise UsageError(f"{other!r} is not under `hadoop.trusts` in the inventory{suggest(other, trusts)}")
    return f"krbtgt/{inventory.document.realm}@{other}"


def instructions(inventory: Inventory, other: str) -> str:
    realm = inventory.document.realm
    # Windows takes no port here.
    kdcs = [server.rsplit(":", 1)[0] for server in inventory.document.kdc.servers] or ["YOUR-KDC"]
    names = [enctypes.name_of(each) for each in ENCTYPES]
    keysalts = ",".join(f"{name}:normal" for name in names)
    return "\n".join(
        [
            f"If {other} is Active Directory, on a domain controller:",
            *(f"  ksetup /addkdc {realm} {kdc}" for kdc in kdcs),
            f"  netdom trust {realm} /Domain:{other} /add /realm /passwordt:*",
            f"  ksetup /SetEncTypeAttr {realm} {' '.join(names).upper()}",
            "If it is MIT Kerberos, in its kadmin (with `cpw` for `addprinc` to change the password):",
            f"  addprinc -e {keysalts} {trust_principal(inventory, other)}",
            "Either asks for the same password. `provision apply` writes the name rules.",
        ]
    )
