"""Turning a session's shell into root's, once for the whole connection."""

import threading
from collections.abc import Callable

from msgspec import field, structs

from provision.model.errors import HostError
from provision.model.value import Secret, Value
from provision.transport.session import Session, ShellEnded, new_mark

# Directories commonly lock an account at the third wrong password.
_MOST_REFUSALS = 2

# sudo puts pipes of its own between itself and the shell only if it records what passes.
_BECOME_ROOT = b"""exec 2>&1; printf %%s %(start)s; if [ "$(id -u)" = 0 ]; then printf %%s %(ready)s; else
exec env LC_ALL=C sudo -S -p %(prompt)s -- sh -c 'for n in 0 1; do
[ ! -e /proc/$0/fd/$n ] || [ /proc/$0/fd/$n -ef /proc/$$/fd/$n ] || { printf %%s %(recorded)s; exit; }; done
printf %%s %(ready)s; exec sh' $$; fi
"""


class _Marks(Value, frozen=True):
    start: bytes = field(default_factory=new_mark)
    prompt: bytes = field(default_factory=new_mark)
    ready: bytes = field(default_factory=new_mark)
    recorded: bytes = field(default_factory=new_mark)


class Sudo:
    def __init__(self, ask_password: Callable[[], str] | None) -> None:
        self._ask_password = ask_password
        self._password: Secret | None = None
        self._lock = threading.Lock()
        self._accepted = False
        self._refusals = 0

    def elevate(self, session: Session, user: str) -> None:
        marks = _Marks()
        session.send(_BECOME_ROOT % {name.encode(): mark for name, mark in structs.asdict(marks).items()})
        session.read_until(marks.start, secret=False)
        try:
            if _is_let_in(session, user, marks, secret=False):
                return
        except ShellEnded as ended:
            raise _refusal(ended.last_words, user) from None
        # Until one host has taken the password, try it on one at a time.
        with self._lock:
            if not self._accepted:
                self._answer(session, user, marks)
                return
        self._answer(session, user, marks)

    def _answer(self, session: Session, user: str, marks: _Marks) -> None:
        wrong = HostError(
            f"sudo did not accept the password for {user}. Run the command again, and retype it."
        )
        if self._refusals >= _MOST_REFUSALS and not self._accepted:
            raise wrong
        session.send(self._known_password(user).value + b"\n")
        try:
            # What follows is never quoted: the host could echo the password.
            accepted = _is_let_in(session, user, marks, secret=True)
        except ShellEnded:
            self._refusals += 1
            raise HostError(
                f"sudo refused {user} after the password. Check it, and that sudoers lets {user} run sh."
            ) from None
        if not accepted:
            self._refusals += 1
            raise wrong
        self._accepted = True

    def _known_password(self, user: str) -> Secret:
        ask, self._ask_password = self._ask_password, None
        if ask:
            self._password = Secret(ask().encode())
        if self._password is None:
            raise HostError(
                f"sudo wants a password for {user}, and none could be asked for. Run from a terminal, "
                f"or add `{user} ALL=(root) NOPASSWD: ALL` to the host's sudoers."
            )
        if b"\n" in self._password.value:
            raise HostError("the sudo password must be one line.")  # The rest would run as a command.
        return self._password


def _is_let_in(session: Session, user: str, marks: _Marks, *, secret: bool) -> bool:
    """False if sudo asks for a password."""
    _, mark = session.read_until(marks.ready, marks.prompt, marks.recorded, secret=secret)
    if mark == marks.recorded:
        raise HostError(
            "sudo records this session's input or output, so keys would end up in its log. "
            f"Add `Defaults:{user} !log_input, !log_output` to its sudoers."
        )
    return mark == marks.ready


def _refusal(words: str, user: str) -> HostError:
    if "tty" in words or "terminal" in words:
        return HostError(
            f"sudo demands a terminal ({words}). Add `Defaults:{user} !requiretty` to its sudoers."
        )
    return HostError(
        f"could not become root with sudo: {words or 'it gave no reason'}. "
        f"Install sudo and let {user} use it, or set `ssh.user` to root."
    )
