"""Keytab entries from a password, with the KDC's own salt and kvno, and proved by logging in."""

import time
from collections.abc import Sequence

from keystore import enctypes, string2key
from keystore.keytab import Entry
from provision.kdc.as_probe import Unreachable, salt_of
from provision.kdc.client import client_of
from provision.kdc.messages import Salting
from provision.model.errors import KdcError, UsageError
from provision.model.principal import Principal
from provision.model.value import Secret, replace

STRONGEST_FIRST = (enctypes.AES256_SHA2, enctypes.AES256_SHA1, enctypes.AES128_SHA2, enctypes.AES128_SHA1)
# Outside these, MIT refuses too: a false KDC could ask for a key that is cheap to guess or never finished.
ITERATIONS = range(4096, 1 << 24)


def unproved(principal: str, password: Secret, saltings: Sequence[Salting], kvno: int) -> list[Entry]:
    entries = []
    for each in saltings:
        salt = string2key.default_salt(principal) if each.salt is None else each.salt
        key = string2key.derive(each.enctype, password.value, salt, each.iterations)
        entries.append(Entry(principal, kvno, each.enctype, key, int(time.time())))
    return entries


def saltings_at(server: str, principal: str, wanted: Sequence[int]) -> list[Salting]:
    """For those enctypes, or else for each AES key that the principal has."""
    found, refusals = [], []
    for enctype in wanted or STRONGEST_FIRST:
        try:
            found.append(salt_of(server, principal, enctype))
        except KdcError as error:
            if wanted or isinstance(error, Unreachable):
                raise
            refusals.append(error)
    if not found:
        raise refusals[1]  # The one about the usual enctype.
    if any(each.iterations is not None and each.iterations not in ITERATIONS for each in found):
        raise KdcError(f"The KDC at {server} asks for an unsafe number of rounds in deriving the key.")
    return found


def proved(server: str, entries: Sequence[Entry], kvno: int | None) -> list[Entry]:
    """One login, with the key that the KDC picks. A domain controller takes no other, even a right one."""
    principal = entries[0].principal
    with client_of(server, Principal.of(principal).realm) as client:
        if complaint := client.log_in_with_keys(principal, entries):
            if "No key table entry" in complaint:
                raise KdcError(
                    f"The KDC at {server} wants another enctype for {principal}, so nothing was written. "
                    "Leave out --enctype."
                )
            raise KdcError(
                f"The password does not log {principal} in at {server}, so nothing was written. {complaint}"
            )
        told = client.ticket_keys([principal]).get(principal)
    if told and kvno not in (None, told.kvno):
        raise UsageError(f"The KDC has {principal} at kvno {told.kvno}, not {kvno}. Nothing was written.")
    # A principal that gets no ticket to itself serves nobody, and logging in does not depend on the kvno.
    return [replace(entry, kvno=told.kvno if told else kvno or 1) for entry in entries]
