"""Secures the listeners that a Kafka node already has.

A listener that asks its callers for a password or a certificate stays as it is. Any other takes the
playbook's protocol and keeps its name and port; one that is named after its protocol gives way to the
playbook's own. Brokers and controllers always use Kerberos among themselves.

The result follows from the file as it is now, and securing it again changes nothing.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain, count
from typing import NamedTuple

from provision.formats.errors import FormatError
from provision.model.files import NOT_ROLLING, Setting

LISTENERS, ADVERTISED, PROTOCOL_MAP = "listeners", "advertised.listeners", "listener.security.protocol.map"
_BY_NAME, _BY_PROTOCOL = "inter.broker.listener.name", "security.inter.broker.protocol"
_MECHANISMS, KEYSTORE = "sasl.enabled.mechanisms", "ssl.keystore.location"
_PEER_MECHANISMS = ("sasl.mechanism.inter.broker.protocol", "sasl.mechanism.controller.protocol")
_QUORUM_KEYS = ("controller.quorum.voters", "controller.quorum.bootstrap.servers")
_PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
_LOOPBACK = re.compile(r"localhost|127\.[\d.]+|\[::1\]")
_NAME, _ADDRESS = r"([\w.-]{1,64})", r"([\w.:%\[\]-]{0,255}):(\d{1,5})"
_ABSENT = Setting(merge="absent")


class Listener(NamedTuple):
    name: str
    host: str
    port: int

    def __str__(self) -> str:
        return f"{self.name}://{self.host}:{self.port}"

    @classmethod
    def all_in(cls, key: str, text: str) -> list["Listener"]:
        found = _matches(key, text, f"{_NAME}://{_ADDRESS}")
        return [cls(name.upper(), host, int(port)) for name, host, port in found]


class Node:
    """What a node's settings say of its listeners."""

    def __init__(self, values: Mapping[str, str]) -> None:
        self.values = values
        self.listeners = Listener.all_in(LISTENERS, values.get(LISTENERS) or "PLAINTEXT://:9092")
        self.advertised = Listener.all_in(ADVERTISED, values.get(ADVERTISED, ""))
        pairs = _matches(PROTOCOL_MAP, values.get(PROTOCOL_MAP, "").upper(), rf"{_NAME}\s*:\s*{_NAME}")
        self.protocols = {pair[0]: pair[1] for pair in pairs}
        roles = self._names("process.roles")
        self.is_broker, self.is_controller = roles != ["CONTROLLER"], "CONTROLLER" in roles
        self.controllers = self._names("controller.listener.names")
        self.control = [*self.controllers, *self._names("control.plane.listener.name")]
        self.inter_broker = [*self._names(_BY_NAME), *self._names(_BY_PROTOCOL), "PLAINTEXT"][0]

    def _names(self, key: str) -> list[str]:
        return [name for (name,) in _matches(key, self.values.get(key, "").upper(), _NAME)]

    def protocol(self, name: str) -> str:
        return self.protocols.get(name, name if name in _PROTOCOLS else "PLAINTEXT")

    def _of(self, name: str, key: str) -> str:
        return self.values.get(_own_key(name, key), self.values.get(key, "")).upper()

    def mechanisms(self, name: str) -> list[str]:
        return _items(self._of(name, _MECHANISMS)) or ["GSSAPI"]

    def wants_certificates(self, name: str) -> bool:
        return self.protocol(name) == "SSL" and self._of(name, "ssl.client.auth").strip() == "REQUIRED"

    def has_own_users(self, name: str) -> bool:
        has_passwords = self.protocol(name).startswith("SASL") and self.mechanisms(name) != ["GSSAPI"]
        return has_passwords or self.wants_certificates(name)

    def quorum(self) -> Iterator[tuple[str, str, int]]:
        """Each controller's host and port, with the key that names it."""
        for key in _QUORUM_KEYS:
            for host, port in _matches(key, self.values.get(key, ""), rf"(?:\d+@)?{_ADDRESS}"):
                yield key, host.lower(), int(port)


def by_protocol(values: Mapping[str, str]) -> dict[str, str]:
    """For the playbooks' risks: `listeners`, with each one's protocol in place of its name."""
    if LISTENERS not in values:
        return {}
    try:
        node = Node(values)
    except FormatError:
        return {}
    names = {
        each: "MUTUAL_TLS" if node.wants_certificates(each.name) else node.protocol(each.name)
        for each in node.listeners
    }
    return {LISTENERS: _text(each._replace(name=name) for each, name in names.items())}


class Securing:
    """`usual` is the playbook's listener. With `is_fixed` the inventory lists them, so none comes or goes."""

    def __init__(self, node: Node, usual: str, host: str, *, has_keystore: bool, is_fixed: bool) -> None:
        self._node, self._host = node, host
        self._usual = Listener.all_in(LISTENERS, usual)[0]
        self._has_keystore, self._is_fixed = has_keystore, is_fixed
        names = dict.fromkeys([*(each.name for each in node.listeners), *node.control])
        self._protocols = {name: self._protocol_for(name) for name in names}
        self._changed = [name for name in names if self._protocols[name] != node.protocol(name)]
        self._inter_broker = self._choose_inter_broker()
        self._listeners = node.listeners if is_fixed else self._secured_listeners()

    def _gives_way(self, name: str) -> bool:
        return (
            name in self._changed
            and name in _PROTOCOLS
            and name not in (*self._node.control, self._usual.name)
        )

    def _protocol_for(self, name: str) -> str:
        node, protocol = self._node, self._node.protocol(name)
        is_for_clients = name not in node.control
        if is_for_clients and self._is_fixed and name in _PROTOCOLS:
            return protocol
        if protocol.endswith("SSL") and not self._has_keystore:
            return self._usual.name
        if is_for_clients and node.has_own_users(name):
            return protocol
        return "SASL_SSL" if protocol.endswith("SSL") else self._usual.name

    def _choose_inter_broker(self) -> str:
        name = self._node.inter_broker
        is_fit = self._protocols.get(name) in (self._usual.name, "SASL_SSL") and not self._gives_way(name)
        return name if is_fit else self._usual.name

    def _secured_listeners(self) -> list[Listener]:
        node, usual = self._node, self._usual
        kept = [each for each in node.listeners if not self._gives_way(each.name)]
        if not node.is_broker:
            kept = [each for each in kept if each.name in node.controllers]
        gone = [each for each in node.listeners if self._gives_way(each.name)]
        is_needed = node.is_broker and (gone or self._inter_broker == usual.name)
        if is_needed and not any(each.name == usual.name for each in kept):
            taken = {*(each.port for each in kept), *(port for *_, port in node.quorum())}
            ports = chain([usual.port], (each.port for each in gone), count(9094))
            port = next(port for port in ports if port not in taken)
            kept.insert(0, Listener(usual.name, gone[0].host if gone else "", port))
        # Tickets and certificates name the host, so it is called by that name.
        return [e._replace(host="") if self._is_new(e) and _LOOPBACK.fullmatch(e.host) else e for e in kept]

    def _is_new(self, listener: Listener) -> bool:
        return listener.name in self._changed or listener.name not in self._protocols

    def _advertised(self) -> Iterator[Listener]:
        node = self._node
        given = {each.name: each for each in node.advertised}
        for listener in self._listeners:
            own, name = given.get(listener.name), listener.name
            if own is None and (name in node.controllers or (given and not self._is_called(listener))):
                continue
            is_new = self._is_new(listener) or (own is None and name == self._inter_broker)
            own = own or listener
            is_unnamed = own.host in ("", "0.0.0.0", "[::]") or _LOOPBACK.fullmatch(own.host)
            needs_name = is_unnamed or name in (self._inter_broker, *node.control)
            yield own._replace(host=self._host) if is_new and needs_name else own

    def _is_called(self, listener: Listener) -> bool:
        return listener.name == self._inter_broker or listener.name not in self._protocols

    def check(self, nodes: Iterable[str]) -> None:
        """`nodes` are the inventory's hosts that run Kafka."""
        node, names = self._node, [each.name for each in self._listeners]
        for name in node.control:
            if name not in names and (node.is_controller or name not in node.controllers):
                raise FormatError(f"`listeners` lacks {name}, without which Kafka does not start. Add it")
        if set(node.controllers).isdisjoint(self._changed):
            return
        known = set(nodes)
        for key, host, _ in node.quorum():
            if host not in known:
                raise FormatError(
                    f"{key} names {host}, for which there is no Kafka principal or certificate. Name each "
                    "controller there as the inventory does, and give it the role `kafka`"
                )
            if host == self._host and not node.is_controller:
                raise FormatError(
                    f"{key} names this host, whose controller must be a second process with settings of its "
                    "own. Run one process with both roles, or move the controller to another host"
                )

    def settings(self) -> dict[str, Setting]:
        node, usual = self._node, self._usual.name
        in_use = {name: each for name, each in self._protocols.items() if not self._gives_way(name)}
        protocols = {usual: usual} | node.protocols | in_use
        advertised = list(self._advertised())
        by_name = node.is_broker and self._inter_broker != usual
        return {
            LISTENERS: self._list(LISTENERS, node.listeners, self._listeners),
            ADVERTISED: self._list(ADVERTISED, node.advertised, advertised),
            PROTOCOL_MAP: self._list(PROTOCOL_MAP, _pairs(node.protocols), _pairs(protocols)),
            # A broker that has both does not start.
            _BY_NAME: Setting(self._inter_broker) if by_name else _ABSENT,
            _BY_PROTOCOL: _ABSENT if by_name else Setting(usual),
            **dict.fromkeys(self._mechanism_keys(), Setting("GSSAPI", merge="include")),
        }

    def _list(self, key: str, old: Collection[object], new: Collection[object]) -> Setting:
        if not new:
            return _ABSENT
        is_same = key in self._node.values and set(old) == set(new)
        return Setting(self._node.values[key] if is_same else _text(new))

    def _mechanism_keys(self) -> Iterator[str]:
        node = self._node
        for listener in self._listeners:
            key, mechanisms = _own_key(listener.name, _MECHANISMS), node.mechanisms(listener.name)
            if key in node.values:
                if "GSSAPI" in mechanisms or listener.name in (self._inter_broker, *node.control):
                    yield key
            elif self._is_new(listener) and "OAUTHBEARER" in mechanisms:
                yield key  # It has no login for that mechanism, and so would not start.

    def warnings(self) -> Iterator[str]:
        node = self._node
        now = {each.name: each for each in self._listeners}
        for old in node.listeners if node.is_broker and LISTENERS in node.values else ():
            if old.name in self._changed and old.name not in node.control:
                new = now.get(old.name) or now[self._usual.name]
                yield (
                    f"Clients of the listener {old.name} on port {old.port} are cut off until they use "
                    f"{self._protocols.get(new.name, new.name)} on port {new.port}."
                )
        for each in self._advertised():
            if each.name in self._changed and each.host != self._host:
                yield f"{each.name} is advertised as {each.host}, which needs a principal and a certificate."
        was_kerberos = all(node.values.get(key, "GSSAPI").strip() == "GSSAPI" for key in _PEER_MECHANISMS)
        is_moved = node.is_broker and self._inter_broker != node.inter_broker
        if is_moved or not was_kerberos or {self._inter_broker, *node.control}.intersection(self._changed):
            yield NOT_ROLLING


def _own_key(listener: str, key: str) -> str:
    return f"listener.name.{listener.lower()}.{key}"


def _items(text: str) -> list[str]:
    return [item.strip() for item in text.split(",") if item.strip()]


def _matches(key: str, text: str, pattern: str) -> list[tuple[str, ...]]:
    found = [re.fullmatch(pattern, item, re.ASCII) for item in _items(text)]
    if not all(found):
        raise FormatError(f"{key} is not a list in Kafka's form. Write it out in full there")
    return [each.groups() for each in found if each]


def _pairs(protocols: Mapping[str, str]) -> list[str]:
    return [f"{name}:{protocol}" for name, protocol in protocols.items()]


def _text(items: Iterable[object]) -> str:
    return ",".join(map(str, items))
