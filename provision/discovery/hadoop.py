"""The inventory's `hadoop:` section, from the settings in effect."""

import ipaddress
import re
from collections.abc import Mapping, Sequence

from provision.discovery.keytabs import commonest
from provision.discovery.visiting import Visit
from provision.formats.hadoop_configuration import Configuration
from provision.inventory import fields
from provision.inventory.hadoop import Queue, User, UserGroup
from provision.inventory.importing.draft import Draft, Fields, fits
from provision.inventory.ranges import compact
from provision.model.host_view import major_version

_PROTECTIONS = ("privacy", "integrity", "authentication")
_PROXY_KEY = re.compile(r"hadoop\.proxyuser\.(.+)\.(?:groups|users)")
_QUEUE_KEY = "yarn.scheduler.capacity.{}.{}"
_ACL_KEYS = ("acl_submit_applications", "acl_administer_queue")
_EVERYONE: Fields = {"users": ["*"]}
_MOST_QUEUES = 1000


def version_of(visits: Sequence[Visit], draft: Draft) -> int:
    found = (visit.view.installation("hadoop") for visit in visits)
    versions = [major for each in found if each and (major := major_version(each.version))]
    if len(set(versions)) != 1:
        draft.notes.append(
            f"Check `hadoop.version`: {'the hosts differ' if versions else 'no jar tells it'}."
        )
    return commonest(versions or [3])


def hadoop_section(
    visits: Sequence[Visit], roles: Mapping[str, list[str]], version: int, draft: Draft
) -> Fields:
    def settings_of(role: str) -> Configuration:
        having = [visit for visit in visits if visit.view.installation("hadoop")]
        visit = next(
            (each for each in having if role in roles[each.name]), having[0] if having else visits[0]
        )
        return visit.settings(visit.view.installation("hadoop"), role)

    namenode, manager = settings_of("namenode"), settings_of("resourcemanager")
    admins = [_acl(namenode.get("dfs.cluster.administrators", "")), _acl(manager.get("yarn.admin.acl", ""))]
    group = namenode.get("dfs.permissions.superusergroup", "").strip()
    section = {
        "version": version,
        "protection": _protection(namenode, draft),
        # One list serves both, so only those who administer both are carried over.
        "admins": _people(
            *([name for name in one if name in other] for one, other in zip(*admins, strict=True))
        ),
        "superuser_group": group if fits(group, UserGroup) and group != "supergroup" else None,
        "proxy_users": _proxy_users(namenode, visits, version, draft),
        "queues": _queues(manager, draft) if version > 1 else None,
    }
    return {key: value for key, value in section.items() if value}


def _protection(settings: Configuration, draft: Draft) -> str | None:
    if settings.get("hadoop.security.authentication", "").strip().lower() != "kerberos":
        draft.notes.append(
            "Hadoop does not use Kerberos yet. `apply` turns it on, for which the whole cluster has to be "
            "stopped."
        )
        return None
    offered = _items(settings.get("hadoop.rpc.protection", "authentication").lower())
    if len(offered) > 1:
        draft.note("`hadoop.protection` takes one level, and the cluster offers several", offered)
    return next((each for each in offered if each in _PROTECTIONS), None)


def _items(value: str) -> list[str]:
    return [each.strip() for each in value.split(",") if each.strip()]


def _acl(value: str) -> tuple[list[str], list[str]]:
    users, _, groups = value.partition(" ")
    return _items(users), _items(groups)


def _people(users: Sequence[str], groups: Sequence[str]) -> Fields:
    """Without `*`."""
    named = {
        "users": [name for name in dict.fromkeys(users) if name != "*" and fits(name, User)],
        "groups": [name for name in dict.fromkeys(groups) if fits(name, UserGroup)],
    }
    return {key: names for key, names in named.items() if names}


def _proxy_users(settings: Configuration, visits: Sequence[Visit], version: int, draft: Draft) -> Fields:
    members = {name: visit.name for visit in visits for name in visit.names}
    proxies: Fields = {}
    for proxy in dict.fromkeys(found[1] for key in settings if (found := _PROXY_KEY.fullmatch(key))):
        users, groups, hosts = (
            _items(settings.get(f"hadoop.proxyuser.{proxy}.{key}", ""))
            for key in ("users", "groups", "hosts")
        )
        people = _people(users if version > 1 else [], groups)
        places = [each if _is_network(each) else members.get(each.lower()) for each in hosts]
        if "*" in (*users, *groups):
            draft.note("This proxy user may act for anyone; name its groups under `proxy_users`", [proxy])
        elif not (fits(proxy, fields.Account) and people and hosts) or (None in places and hosts != ["*"]):
            draft.note("This proxy user is left out, as it names no one, or a host that is not here", [proxy])
        else:
            proxies[proxy] = people | {"hosts": ["all"] if "*" in hosts else compact(filter(None, places))}
    return proxies


def _is_network(text: str) -> bool:
    try:
        return bool(ipaddress.IPv4Network(text))
    except ValueError:
        return False


def _queues(settings: Configuration, draft: Draft) -> Fields:
    """Each queue gets what its parents grant too, as the inventory closes the root."""
    queues: Fields = {}
    grants = {"root": [[settings.get(_QUEUE_KEY.format("root", key), "*")] for key in _ACL_KEYS]}
    paths = ["root"]
    for path in paths:  # Grows as it is walked.
        children = _items(settings.get(_QUEUE_KEY.format(path, "queues"), ""))[: _MOST_QUEUES - len(paths)]
        for child in (f"{path}.{name}" for name in children if fits(name, Queue)):
            paths.append(child)
            own = (settings.get(_QUEUE_KEY.format(child, key), " ") for key in _ACL_KEYS)
            grants[child] = [[*above, acl] for above, acl in zip(grants[path], own, strict=True)]
        if path != "root" and not children:
            submit, administer = map(_granted, grants[path])
            acl = {"submit": submit, "administer": {} if administer == _EVERYONE else administer}
            queues[path.removeprefix("root.")] = {key: people for key, people in acl.items() if people}
    if queues == {"default": {"submit": _EVERYONE}}:
        return {}
    open_to_all = [name for name in queues if _granted(grants[f"root.{name}"][1]) == _EVERYONE]
    draft.note("Everyone can administer these queues now, and `apply` will restrict that", open_to_all)
    return queues


def _granted(acls: list[str]) -> Fields:
    if "*" in map(str.strip, acls):
        return _EVERYONE
    users, groups = zip(*map(_acl, acls), strict=True)
    return _people([name for each in users for name in each], [name for each in groups for name in each])
