"""The first exchange of a Kerberos login, without credentials (RFC 4120, sections 5.4 and 5.9)."""

import secrets
from collections.abc import Sequence

from keystore import principal as names
from keystore.der import read, write
from provision.kdc import der
from provision.model.value import Value

APPLICATION = 0x60  # With the bit for a constructed value.
AS_REQ, AS_REP, KRB_ERROR = 10, 11, 30
PA_ETYPE_INFO2 = 19
PREAUTH_REQUIRED = 25
NT_PRINCIPAL = 1
NO_OPTIONS = b"\x03\x05" + bytes(5)  # A BitString of 32 zeros.
FAR_FUTURE = b"\x18\x0f20370913024805Z"  # The GeneralizedTime that Windows and Java send for "no limit".


class Salting(Value, frozen=True):
    """How the KDC made a key from the password."""

    enctype: int
    salt: bytes | None  # None is the default salt.
    iterations: int | None  # None is the enctype's own count.


class Reply(Value, frozen=True):
    error: int = 0
    saltings: tuple[Salting, ...] = ()
    ticket_enctype: int | None = None
    ticket_kvno: int | None = None


def encode_request(client: str, service: str, enctypes: Sequence[int]) -> bytes:
    body = der.record(
        {
            0: NO_OPTIONS,
            1: _name(client),
            2: der.text(names.split(client)[1]),
            3: _name(service),
            5: FAR_FUTURE,
            7: der.number(secrets.randbits(31)),
            8: der.sequence(map(der.number, enctypes)),
        }
    )
    return write(APPLICATION | AS_REQ, der.record({1: der.number(5), 2: der.number(AS_REQ), 4: body}))


def decode_reply(message: bytes) -> Reply:
    """Raises ValueError for anything but an AS-REP or a KRB-ERROR."""
    try:
        tag, content = read(message)
        fields = der.fields(content)
        if tag == APPLICATION | KRB_ERROR:
            error = der.integer(fields[6])
            return Reply(error, _saltings(der.content(fields[12])) if error == PREAUTH_REQUIRED else ())
        if tag == APPLICATION | AS_REP:
            sealed = der.fields(der.fields(der.content(fields[5]))[3])
            kvno = der.integer(sealed[1]) if 1 in sealed else None
            return Reply(0, _saltings(fields[2]) if 2 in fields else (), der.integer(sealed[0]), kvno)
    except KeyError as missing:
        raise ValueError(f"field {missing} is missing") from None
    raise ValueError("not a KDC's reply")


def _saltings(padata: bytes) -> tuple[Salting, ...]:
    return tuple(
        Salting(
            der.integer(entry[0]),
            der.content(entry[1]) if 1 in entry else None,
            der.integer(entry[2], signed=False) if 2 in entry else None,
        )
        for item in map(der.fields, der.members(padata))
        if der.integer(item[1]) == PA_ETYPE_INFO2
        for entry in map(der.fields, der.members(der.content(item[2])))
    )


def _name(principal: str) -> bytes:
    return der.record(
        {0: der.number(NT_PRINCIPAL), 1: der.sequence(map(der.text, names.split(principal)[0]))}
    )
