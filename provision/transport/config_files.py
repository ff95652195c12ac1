"""Reads just enough of ssh_config to tell which hosts it cannot treat differently. `ssh -G` does the rest."""

import glob
import os
import pwd
import re
import shlex
from pathlib import Path

from provision.transport.patterns import is_literal, matches

_SYSTEM_FOLDER = Path("/etc/ssh")
_DEEPEST_INCLUDE = 16  # As in OpenSSH.
_DECIDING_LINE = re.compile(r'^[ \t]*"?(host|match|include|canonicalizehostname)"?[ \t=]+(.*)', re.I | re.M)
_HOST_TOKEN = re.compile(r"%[Chjkn]")


def expand_home(path: str) -> Path:
    """ssh takes the home folder from the password database, whatever $HOME says."""
    if path.startswith("~/"):
        return Path(pwd.getpwuid(os.getuid()).pw_dir, path[2:])
    return Path(os.path.expanduser(path))  # noqa: PTH111 - Path.expanduser raises on an unknown user


class HostPatterns:
    def __init__(self, config_file: str | None) -> None:
        self._literals: set[str] = set()
        self._wildcards: set[str] = set()
        self._unpredictable = False
        self._scanned: set[tuple[str, Path]] = set()
        user_folder = expand_home("~/.ssh")
        self._scan(expand_home(config_file) if config_file else user_folder / "config", user_folder, 0)
        if not config_file:
            self._scan(_SYSTEM_FOLDER / "ssh_config", _SYSTEM_FOLDER, 0)

    def likeness(self, name: str) -> frozenset[str]:
        """Equal for two names only if every Host and Match line treats them alike."""
        if self._unpredictable or name.lower() in self._literals:
            return frozenset([name])
        return frozenset(pattern for pattern in self._wildcards if matches(name, pattern))

    def _scan(self, path: Path, folder: Path, depth: int) -> None:
        if (identity := (os.path.realpath(path), folder)) in self._scanned:
            return  # `Include *` in a folder of n files would otherwise be read n ** 16 times.
        self._scanned.add(identity)
        try:
            text = path.read_text(errors="replace")
        except OSError:
            return  # ssh skips it too, or says why not.
        for keyword, rest in _DECIDING_LINE.findall(text):
            try:
                self._note(keyword.lower(), shlex.split(rest), folder, depth)
            except ValueError:
                self._unpredictable = True

    def _note(self, keyword: str, words: list[str], folder: Path, depth: int) -> None:
        if keyword == "canonicalizehostname":
            self._unpredictable |= [word.lower() for word in words[:1]] != ["no"]
        elif keyword == "include":
            for word in words:
                self._unpredictable |= "%" in word or "$" in word
                for path in glob.glob(str(folder / expand_home(word))):  # noqa: PTH207 - may be absolute
                    if depth < _DEEPEST_INCLUDE:
                        self._scan(Path(path), folder, depth + 1)
        else:
            # Taking every word of a Match line for a pattern can only tell too many hosts apart.
            for word in words:
                self._unpredictable |= bool(_HOST_TOKEN.search(word))
                for pattern in re.split("[,=]", word.lower().replace("!", "")):
                    (self._literals if is_literal(pattern) else self._wildcards).add(pattern)
