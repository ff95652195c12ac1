"""Where each host keeps its files, as the fewest overrides of the playbooks."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from posixpath import basename, dirname, join
from typing import Any

from provision.desired.layers import Key
from provision.desired.placement import Placement
from provision.discovery.keytabs import Held, Identity, commonest, file_name
from provision.discovery.visiting import Visit
from provision.inventory import fields
from provision.inventory.importing.draft import Fields, fits
from provision.inventory.playbooks import Library, Naming

Layout = dict[Key, str]


def folders_of(visit: Visit, library: Library) -> Layout:
    """The playbooks' own name for a folder is kept, where it is a link to the one in use."""
    layout: Layout = {}
    for name, product in library.catalogue.products.items():
        found = visit.view.installation(name)
        if found and name in library.directories and fits(found.folder, fields.HostPath):
            usual = visit.view.files.get(join(library.directories[name], product.reads[0]))
            is_usual = usual and usual.real_folder == found.real
            layout["directories", name] = library.directories[name] if is_usual else found.folder
    return layout


def split_folders(visit: Visit) -> list[str]:
    """Hadoop's folders, if its daemons do not share one."""
    found = [each for each in visit.view.installations if each.product == "hadoop"]
    used = [each for each in found if each.found_by == "process"] or [each for each in found if each.logins]
    return [each.folder for each in used] if len(used) > 1 else []


def accounts_of(
    visits: Sequence[Visit], identities: Mapping[str, Identity], library: Library
) -> dict[Key, str]:
    users = defaultdict(list)
    for daemon in (daemon for visit in visits for daemon in visit.view.daemons):
        for name in library.roles[daemon.role].identities[:1]:
            users[library.identities[name].user].append(daemon.process.user)
    for name, identity in identities.items():
        users[library.identities[name].user] += [held.owner for held in identity.keytabs.values()]
    accounts: Layout = {}
    for user, found in users.items():
        if user and (others := [each for each in found if each != "root" and fits(each, fields.Account)]):
            accounts["accounts", "users", user] = commonest(others)
    groups = [held.group for identity in identities.values() for held in identity.keytabs.values()]
    if not all(visit.has_hadoop_group for visit in visits) and (groups := groups or [*accounts.values()]):
        accounts["accounts", "groups", "hadoop"] = commonest(groups)
    return {key: name for key, name in accounts.items() if key[-1] != name}


def namings(identities: Mapping[str, Identity], library: Library) -> dict[str, Naming]:
    """Each identity's keytab goes by its file's name, unless that would stand for two files."""
    found: dict[str, Naming] = {}
    for name, identity in identities.items():
        keytab = file_name(identity)
        sharing = [identities[other].keytabs for other, each in found.items() if each.keytab == keytab]
        is_taken = any(
            each.get(host, held) != held for each in sharing for host, held in identity.keytabs.items()
        )
        is_other_kind = keytab in library.files and library.files[keytab].kind != "keytab"
        if is_taken or is_other_kind or not fits(keytab, fields.Name):
            keytab = f"{name}-own.keytab"
        found[name] = Naming(identity.principal, keytab, identity.also)
    return found


def renamed(found: Mapping[str, Naming], library: Library, naming: str) -> Fields:
    """The `identities:` section."""
    section: Fields = {}
    for name, own in found.items():
        identity = library.identities[name]
        usual = found.get(identity.follows or "") or identity.under(naming)
        changes = {
            "principal": own.principal != re.sub(r"\{\{\w+\}\}", "", usual.principal) and own.principal,
            "also": set(own.also) != set(usual.also) and own.also,
            "keytab": own.keytab != usual.keytab and own.keytab,
        }
        if changes := {key: value for key, value in changes.items() if value is not False}:
            section[name] = changes
    return section


def gathered(
    files: Mapping[str, Mapping[str, Held]], layouts: Mapping[str, Layout], library: Library
) -> Layout:
    """`directories.keytabs`, if that places more keytabs than the playbooks do."""
    places = [
        (dirname(held.path), dirname(_placement(library, layouts[host]).path(name)))
        for host, each in files.items()
        for name, held in each.items()
        if library.files[name].kind == "keytab"
    ]
    folder = commonest([actual for actual, _ in places] or [""])
    gain = sum((actual == folder) - (actual == usual) for actual, usual in places)
    return {("directories", "keytabs"): folder} if gain > 0 else {}


def file_layouts(
    files: Mapping[str, Mapping[str, Held]], layouts: Mapping[str, Layout], library: Library
) -> tuple[Layout, dict[str, Layout]]:
    """What the cluster says of the files, and what each host says for itself."""
    actual: dict[str, Layout] = {host: {} for host in files}
    usual: Layout = {}
    for host, its_files in files.items():
        placement = _placement(library, layouts[host])
        for name, held in its_files.items():
            path, (owner, group, mode) = placement.path(name), placement.access(name, holds_password=False)
            place = basename(held.path) if dirname(held.path) == dirname(path) else held.path
            actual[host] |= _of_file(name, place, held)
            usual |= _of_file(name, basename(path), Held(path, owner, group, mode, ()))
    return hoisted(actual, usual)


def _of_file(name: str, place: str, held: Held) -> Layout:
    return {("files", name, key): value for key, value in ({"path": place} | held.access).items()}


def _placement(library: Library, layout: Layout) -> Placement:
    return Placement(library, {key: (value, ()) for key, value in layout.items()})


def hoisted(actual: Mapping[str, Layout], usual: Layout) -> tuple[Layout, dict[str, Layout]]:
    """What most hosts have is said once, unless it is usual, and the others say their own."""
    keys = dict.fromkeys(key for layout in actual.values() for key in layout)
    most = {key: commonest(layout[key] for layout in actual.values() if key in layout) for key in keys}
    own = {host: {k: v for k, v in layout.items() if v != most[k]} for host, layout in actual.items()}
    return {key: value for key, value in most.items() if value != usual.get(key)}, own


def nested(layout: Layout) -> dict[str, Any]:
    """As the inventory spells it."""
    tree: dict[str, Any] = {}
    for (*above, last), value in layout.items():
        branch = tree
        for step in above:
            branch = branch.setdefault(step, {})
        branch["name" if last == "path" and "/" not in value else last] = value
    return tree
