"""The notice of thefts that every host keeps, for a state that comes back on a machine with no ledger.

It is signed with a key that only the state has, so a host can lose it or hold it back, and cannot forge it.
"""

import hmac
from collections.abc import Mapping

import msgspec

from provision.state.schema import LedgerEntry, StateView

_HEADING = b"# Hosts that provision has removed as stolen. It reads this after a restore. Do not edit."


def _tag(state: StateView, body: bytes, *, with_key: bool) -> bytes:
    key = state.cluster.notice_key
    return hmac.digest(state.identity.encode() + (key.value if key and with_key else b""), body, "sha256")


def written(state: StateView) -> bytes:
    """Empty until there has been a theft. The second tag is for a backup from before there was a key."""
    removals = {name: each.removal for name, each in state.ledger.items() if each.removal}
    stolen = {each.host for each in removals.values() if each.stolen}
    thefts = {name: state.ledger[name] for name, each in removals.items() if each.host in stolen}
    body = msgspec.json.encode(thefts, order="deterministic")
    tags = (_tag(state, body, with_key=each).hex().encode() for each in (True, False))
    return b"\n".join([_HEADING, body, *tags, b""]) if thefts else b""


def read(state: StateView, content: bytes) -> Mapping[str, LedgerEntry]:
    """Nothing, unless it is this cluster's."""
    _, body, *tags = [*content.split(b"\n", 4), b""]
    ours = _tag(state, body, with_key=True).hex().encode()
    if not any(hmac.compare_digest(ours, tag) for tag in tags):
        return {}
    return msgspec.json.decode(body, type=dict[str, LedgerEntry])
