"""The kinds of value in inventories and playbooks. The patterns keep them inert in any shell or file."""

from typing import Annotated

from msgspec import Meta

from provision.model.principal import PATTERN, WORD

_STEP = r"(?!\.\.?(/|$))[A-Za-z0-9_.+@-]{1,255}"
_SERVER = r"([A-Za-z0-9][A-Za-z0-9_.-]*|\[[0-9A-Fa-f:]+\])(:[0-9]{1,5})?"
_JUMP = rf"([A-Za-z0-9_][A-Za-z0-9_.@-]*@)?{_SERVER}"


def text(pattern: str, description: str, *, may_look_numeric: bool = False) -> Meta:
    schema = {"type": ["string", "integer"]} if may_look_numeric else None
    return Meta(pattern=f"^({pattern})$", description=description, extra_json_schema=schema)


Name = Annotated[str, text(WORD, "a name made of letters, digits, `_`, `.` and `-`")]
Account = Annotated[str, text(r"[A-Za-z_][A-Za-z0-9_.-]{0,63}", "the name of a Unix user or group")]
Login = Annotated[str, text(r"[A-Za-z0-9_][A-Za-z0-9_.@-]*", "a login name")]
Realm = Annotated[str, text(WORD, "a realm such as HADOOP.EXAMPLE.COM")]
Principal = Annotated[str, text(PATTERN, "a principal such as etl, etl/_HOST or HTTP/lb.example.com")]
HostPath = Annotated[
    str, text(rf"(/{_STEP}){{1,40}}/?", "an absolute path without `..`, made of letters, digits and `_.+@-`")
]
FileName = Annotated[str, text(_STEP, "a file's name, without a folder")]
LocalPath = Annotated[str, text(r"[^\n]+", "a path, absolute or relative to the inventory")]
Line = Annotated[str, text(r"[^\n]+", "one line of text")]
Command = Annotated[str, text(r"\s*\S[\s\S]*", "a shell command")]
Mode = Annotated[str, text(r"(0o?)?[0-7]{3}", 'an octal mode such as "0400"', may_look_numeric=True)]
Duration = Annotated[str, text(r"[1-9][0-9]{0,5}[smhdw]", "a time such as 90d or 12h")]
Address = Annotated[str, text(r"[A-Za-z0-9:][A-Za-z0-9_.:-]*", "an IP address or a name to connect to")]
Server = Annotated[str, text(_SERVER, "a server such as kdc1.example.com or kdc1.example.com:88")]
Jump = Annotated[str, text(rf"{_JUMP}(,{_JUMP})*", "a jump host such as admin@bastion.example.com:22")]
Port = Annotated[int, Meta(ge=1, le=65535)]
Seconds = Annotated[float, Meta(ge=0, le=86400)]

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def seconds_of(duration: Duration) -> int:
    return int(duration[:-1]) * _SECONDS[duration[-1]]
