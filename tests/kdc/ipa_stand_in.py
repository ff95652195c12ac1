"""A stand-in for FreeIPA's JSON-RPC and keytab operation, after its API.txt, ipa.asn1 and default ACIs.

The keys are real: they live in the lab's MIT KDC, as FreeIPA's do in its own.
"""
# asn1crypto completes its schemas in place.

import itertools
import json
import socketserver
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from urllib.parse import parse_qs

from asn1crypto import core, parser

from keystore import keytab
from keystore.enctypes import name_of
from tests.kdc.tls import make_certificate
from tests.lab import REALM

SERVER, USER, PASSWORD = "kdc.lab.test", "hadoop-admin", "Ipa pass&word=1"
GET_KEYTAB = b"2.16.840.1.113730.3.8.10.5"
COOKIE = "ipa_session=MagBearerToken=abc"
OPTIONS = {
    "show": {"all"},
    "del": set(),
    "disable": set(),
    "enable": set(),
    "unlock": set(),
    "user_find": {"all", "sizelimit"},
    "service_add": {"force", "skip_host_check", "setattr"},
    "service_find": {"all", "sizelimit"},
    "mod": {"setattr"},
    "user_add": {"givenname", "sn", "setattr"},
    "allow_create_keytab": {"user"},
    "allow_retrieve_keytab": {"user"},
}

SETTABLE = {"service": {"krbobjectreferences"}, "user": {"description"}}


class Int32s(core.SequenceOf):
    _child_spec = core.Integer


class NewKeys(core.Sequence):
    _fields = [("name", core.OctetString, {"explicit": 0}), ("enctypes", Int32s, {"explicit": 1})]


class CurrentKeys(core.Sequence):
    _fields = [("name", core.OctetString, {"explicit": 0})]


class TypeValuePair(core.Sequence):
    _fields = [("type", core.Integer, {"explicit": 0}), ("value", core.OctetString, {"explicit": 1})]


class KrbKey(core.Sequence):
    _fields = [("key", TypeValuePair, {"explicit": 0}), ("salt", TypeValuePair, {"explicit": 1})]


class KrbKeys(core.SequenceOf):
    _child_spec = KrbKey


class Reply(core.Sequence):
    _fields = [("kvno", core.Integer), ("keys", KrbKeys)]


class GetKeytabControl(core.Choice):
    _alternatives = [
        ("new", NewKeys, {"explicit": 0}),
        ("current", CurrentKeys, {"explicit": 1}),
        ("reply", Reply, {"explicit": 2}),
    ]


class Directory:
    def __init__(self, lab):
        self.lab = lab
        self.entries = {}
        self.retrievable = set()
        self.takes_marks = True
        self._clock = itertools.count()

    def add(self, name, **attributes):
        self.entries[name] = {
            "krbcanonicalname": [name],
            "krbprincipalname": [name],
            "has_keytab": False,
            **attributes,
        }

    def give_keys(self, name, enctypes):
        verb = "cpw" if self.entries[name]["has_keytab"] else "addprinc"
        self.lab.kadmin(f"{verb} -randkey -e {','.join(f'{name_of(e)}:normal' for e in enctypes)} {name}")
        changed = [{"__datetime__": f"20270101{next(self._clock):06}Z"}]
        self.entries[name] |= {"has_keytab": True, "krblastpwdchange": changed}

    def command(self, method, key, options):
        kind, verb = method.split("_", 1)
        assert options.keys() <= OPTIONS.get(method, OPTIONS.get(verb))
        if verb == "find":
            found = [
                entry
                for name, entry in self.entries.items()
                if ("/" in name) == (kind == "service") and key in name
            ]
            return {"error": None, "result": found}
        settings = dict(each.split("=", 1) for each in options.get("setattr", ()))
        if settings and not (self.takes_marks and settings.keys() <= SETTABLE[kind]):
            return {"error": "Insufficient access", "error_code": 2100}
        name = {"service": key, "user": f"{key.lower()}@{REALM}", "host": f"host/{key}@{REALM}"}[kind]
        name = next((known for known in self.entries if known.lower() == name.lower()), name)
        if verb == "add":
            if name in self.entries:
                return {"error": f'{kind} with name "{key}" already exists', "error_code": 4002}
            self.add(name, sn=[options.get("sn")])
        elif name not in self.entries:
            return {"error": f"{key}: {kind} not found", "error_code": 4001}
        elif verb == "del":
            if self.entries.pop(name)["has_keytab"]:
                self.lab.kadmin(f"delprinc -force {name}")
            self.retrievable.discard(name)
            return {"error": None, "result": {"failed": []}}
        elif verb in ("disable", "enable", "unlock"):
            return self._switch(kind, verb, name)
        elif verb == "allow_retrieve_keytab" and options["user"] == [USER]:
            self.retrievable.add(name)
        self.entries[name] |= {attribute: [value] for attribute, value in settings.items()}
        return {"error": None, "result": self.entries[name]}

    def _switch(self, kind, verb, name):
        entry = self.entries[name]
        if kind == "service":
            entry |= {"has_keytab": False, "krblastpwdchange": None}
            self.lab.kadmin(f"delprinc -force {name}")
        elif verb != "unlock":
            if entry.get("nsaccountlock", False) == (verb == "disable"):
                return {"error": f"This entry is already {verb}d", "error_code": 4009 + (verb == "disable")}
            entry["nsaccountlock"] = verb == "disable"
            self.lab.kadmin(f"modprinc {'-' if verb == 'disable' else '+'}allow_tix {name}")
        return {"error": None, "result": True}

    def get_keytab(self, request):
        """An LDAP result code, and the reply control's value."""
        name = request.chosen["name"].native.decode()
        if name not in self.entries:
            return 32, None
        if request.name == "new":
            self.give_keys(name, request.chosen["enctypes"].native)
        elif name not in self.retrievable:
            return 50, None
        held = keytab.decode(self.lab.keytab(name).read_bytes())
        salt = {"type": 4, "value": b"random salt"}
        keys = [{"key": {"type": each.enctype, "value": each.key}, "salt": salt} for each in held]
        return 0, GetKeytabControl("reply", {"kvno": held[0].kvno, "keys": keys}).dump()


class Web(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.headers["Referer"] != f"https://{SERVER}/ipa":
            self._answer(400)
        elif self.path == "/ipa/session/login_password":
            if parse_qs(body.decode()) == {"user": [USER], "password": [PASSWORD]}:
                self._answer(200, {"Set-Cookie": f"{COOKIE};path=/ipa;httponly;secure;"})
            else:
                self._answer(401, {"X-IPA-Rejection-Reason": "invalid-password"})
        elif (self.path, self.headers["Cookie"]) == ("/ipa/session/json", COOKIE):
            calls, _ = json.loads(body)["params"]
            command = self.server.directory.command
            results = [command(call["method"], *call["params"][0], call["params"][1]) for call in calls]
            self._answer(200, body=json.dumps({"error": None, "result": {"results": results}}).encode())
        else:
            self._answer(401)

    def _answer(self, status, headers=None, body=b""):
        self.send_response_only(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)


class Ldap(socketserver.BaseRequestHandler):
    BIND, EXTENDED = 0, 23

    def handle(self):
        bound = False
        while message := self.request.recv(16384):  # Each request is one TLS record.
            number, operation = _parts(parser.parse(message)[4])
            fields = [each[4] for each in _parts(operation[4])]
            if operation[2] == self.BIND:
                dn = f"uid={USER},cn=users,cn=accounts,dc=lab,dc=test"
                bound = fields[1:] == [dn.encode(), PASSWORD.encode()]
                self._answer(number, operation, 0 if bound else 49, None)
            elif operation[2] == self.EXTENDED and bound and fields[0] == GET_KEYTAB:
                request = GetKeytabControl.load(fields[1], strict=True)
                self._answer(number, operation, *self.server.directory.get_keytab(request))
            else:
                return

    def _answer(self, number, operation, code, control):
        result = parser.emit(0, 0, 10, bytes([code])) + 2 * core.OctetString(b"").dump()
        message = parser.emit(0, 0, 2, number[4]) + parser.emit(1, 1, operation[2] + 1, result)
        if control:
            pair = core.OctetString(GET_KEYTAB).dump() + core.OctetString(control).dump()
            message += parser.emit(2, 1, 0, parser.emit(0, 1, 16, pair))
        self.request.sendall(parser.emit(0, 1, 16, message))


def _parts(data):
    return [parser.parse(data), *_parts(data[parser.peek(data) :])] if data else []


class TlsServer(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, port, handler, directory, certificate, key):
        super().__init__(("127.0.0.1", port), handler)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(certificate, key)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.directory = directory
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()


@contextmanager
def stand_in(lab):
    """Yields the directory, and the back end's options."""
    directory, identity = Directory(lab), make_certificate(lab.dir, SERVER)
    lab.kadmin(f'addprinc -pw "{PASSWORD}" {USER}')
    password_file = lab.dir / "ipa.password"
    password_file.write_text(PASSWORD)
    options = {
        "server": SERVER,
        "user": USER,
        "password_file": str(password_file),
        "ca_file": str(identity[0]),
    }
    with TlsServer(443, Web, directory, *identity) as web, TlsServer(636, Ldap, directory, *identity) as ldap:
        try:
            yield directory, options
        finally:
            web.shutdown()
            ldap.shutdown()
