"""A settings file as one host needs it."""

from provision.model.files import SettingsFile
from provision.model.value import replace

# A wave's cache goes by the identity of files, so each variant is made once, and both stay alive.
_MADE: dict[tuple[int, str, tuple[str, ...]], tuple[SettingsFile, SettingsFile]] = {}


def variant(file: SettingsFile, path: str, overridden: tuple[str, ...] = ()) -> SettingsFile:
    """At that path, and with those keys final."""
    if (id(file), path, overridden) not in _MADE:
        final = {key: replace(each, final=True) for key, each in file.settings.items() if key in overridden}
        directory = file.directory if path == file.path else ""
        made = replace(
            file, path=path, directory=directory, settings=file.settings | final, overridden=tuple(final)
        )
        _MADE[id(file), path, overridden] = file, made
    return _MADE[id(file), path, overridden][1]
