"""The hosts' files: there, with the right owner and mode, and with the inventory's settings."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from provision.desired.fitting import fitted
from provision.hosts.inspection.reader import survey_for
from provision.hosts.target import Target
from provision.model.desired import Host
from provision.model.errors import HostError
from provision.model.files import SecretFile, Setting, SettingsFile
from provision.model.host_view import Glance, InspectionRequest
from provision.model.observed import HostFacts, Query
from provision.model.sharing import joined
from provision.model.value import EMPTY, replace
from provision.verify import access
from provision.verify.findings import OK, RUN_APPLY, Verdict, failed, not_checked
from provision.verify.host_files import FileContents, settings_files
from provision.verify.in_effect import KRB5_CONF
from provision.verify.survey import Survey

_HOSTS_AT_ONCE = 250  # Their files wait in memory to be read.


def observe(survey: Survey, site: Target) -> Iterator[FileContents]:
    """The first contact with each host."""
    secrets: dict[str, dict[tuple[str, str], str]] = defaultdict(dict)  # Each one's digest, by host and path.
    hosts = list(survey.hosts.values())
    for first in range(0, len(hosts), _HOSTS_AT_ONCE):
        for name, facts in site.observe(
            [_query(survey, host) for host in hosts[first : first + _HOSTS_AT_ONCE]]
        ):
            if isinstance(facts, HostError):
                survey.give_up(name, facts)
                continue
            host = survey.hosts[name]
            host_files = FileContents(host, facts)
            survey.record("ssh", name)
            survey.record("accounts", name, *_missing_accounts(facts))
            survey.record("files", name, *access.verdicts(host_files))
            texts = _secrets(host_files)
            for settings_file in settings_files(host):
                path = settings_file.path
                present = host_files.unparsable.get(path) or host_files.values.get(path)
                survey.record("settings", name, _fitted_drift(survey, name, settings_file, present, texts))
            for file in host.files:
                if isinstance(file, SecretFile) and file.path in facts.files:
                    secrets[file.secret][name, file.path] = facts.files[file.path].digest
            yield host_files
    for digests in secrets.values():
        _compare_secrets(survey, digests)


def _query(survey: Survey, host: Host) -> Query:
    desired = survey.desired
    what = survey_for(desired.hosts[host.name].files, desired.catalogue)
    what = replace(what, reads_named_files=True, named_by=tuple(desired.risks.named_by.values()))
    what = replace(what, files=(KRB5_CONF,))
    # No stamp is ever empty, so the host is read afresh.
    inspection = InspectionRequest(desired.catalogue, what, Glance((), (), ()), "", frozenset(), "")
    return Query(
        host.access,
        paths=dict.fromkeys(file.path for file in host.files),
        users=frozenset(file.owner for file in host.files),
        groups=frozenset(file.group for file in host.files),
        wanted=host.files,
        inspection=inspection,
    )


def _missing_accounts(facts: HostFacts) -> Iterator[Verdict]:
    for kind, names in (("user", facts.missing_users), ("group", facts.missing_groups)):
        for name in sorted(names):
            yield failed(f"missing {kind} {name}.", f"Create the {kind}, then run `provision apply`.")


def _compare_secrets(survey: Survey, digests: dict[tuple[str, str], str]) -> None:
    usual = Counter(digests[place] for place in sorted(digests)).most_common(1)[0][0]
    example = min(name for (name, _), digest in digests.items() if digest == usual)
    for (name, path), digest in digests.items():
        if digest != usual:
            survey.record("files", name, failed(f"{path} differs from the one on {example}.", RUN_APPLY))


def _secrets(host_files: FileContents) -> dict[str, str]:
    files = (file for file in host_files.host.files if isinstance(file, SecretFile))
    return {file.secret: text.decode("latin-1") for file in files if (text := host_files.content(file.path))}


def _fitted_drift(
    survey: Survey,
    host: str,
    file: SettingsFile,
    present: dict[str, str] | str | None,
    secrets: Mapping[str, str],
) -> Verdict:
    try:
        file = fitted(survey.desired, host, file, present if isinstance(present, dict) else {}).file
    except HostError as error:
        return failed(f"{error}.", "Then run `provision apply`.")
    return drift(file, present, secrets)


def drift(
    file: SettingsFile, present: dict[str, str] | str | None, secrets: Mapping[str, str] = EMPTY
) -> Verdict:
    """`present` is the file's values, or why it does not parse. `secrets` are those in the host's files.

    Names keys, never values, which may be secret. Passwords are proved by opening the stores.
    """
    if isinstance(present, str):
        return failed(f"{file.path}: {present}.", "Repair the file, then run `provision apply`.")
    if present is None:
        return not_checked(f"{file.path} is not there.")
    differing = [key for key, each in file.settings.items() if _differs(each, present.get(key), secrets)]
    if not differing:
        return OK
    more = f" and {len(differing) - 1} more" if len(differing) > 1 else ""
    return failed(
        f"{file.path} differs from the inventory in {differing[0]}{more}.",
        "See `provision plan`, then run `provision apply --yes` and restart the daemons.",
    )


def _differs(setting: Setting, value: str | None, secrets: Mapping[str, str]) -> bool:
    if setting.password:
        return value is None or value != secrets.get(setting.password, value)
    return joined(setting, value) != value
