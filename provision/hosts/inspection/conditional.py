"""The files that a host gets only if its own settings call for them, such as the Fair Scheduler's."""

from posixpath import dirname, join, normpath

from provision.hosts.inspection.disk import is_usable
from provision.model.desired import Host
from provision.model.host_view import HostView


def called_for(host: Host, view: HostView) -> dict[str, str]:
    """By each one's usual path, where the host has it. That is empty if it is no place that we write to."""
    found = {}
    taken = {file.path for file in host.files}
    for file in host.conditional_files:
        installation = view.installation_for(file.directory, dirname(file.path))
        every = [installation.settings_of(role) for role in file.roles] if installation else []
        for settings in (each for each in every if file.only_if and any(file.only_if.faults(each))):
            named = settings.get(file.named_by, "").strip().removeprefix("file:")
            path = normpath(join(dirname(file.path), named.replace("///", "/", 1))) if named else file.path
            # The host chooses the path, so it must not be one that gives a file any other meaning.
            is_fit = is_usable(path) and ":" not in named and path.endswith(".xml") and path not in taken
            found[file.path] = path if is_fit and path.isprintable() else ""
    return found
