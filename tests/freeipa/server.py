"""A real FreeIPA server for the lab's realm, as the installer left it. Its changes end with the lab."""

import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from keystore.enctypes import name_of
from provision.kdc.directory.ipa_api import Commands
from tests.freeipa import image
from tests.kdc.ipa_stand_in import PASSWORD, SERVER, SERVICE_ADMIN, USER, Administrator, options_for
from tests.kdc.rigs import rig_for
from tests.lab import REALM, Lab, wait_for_port, wait_until
from tests.lab.machine import run

UNITS = {"dirsrv@LAB-TEST": 636, "krb5-kdc": 88, "krb5-admin-server": 464, "gssproxy": None, "apache2": 443}
AS_MANAGER = ("-H", f"ldaps://{SERVER}", "-D", "cn=Directory Manager", "-w", "Manager-passw0rd")
CA = "/etc/ipa/ca.crt"
SUFFIX = "dc=lab,dc=test"
NO_SERVICE_TICKETS = 0x1080  # DISALLOW_SVR, and REQUIRES_PRE_AUTH.
FAR_FUTURE = "20370101000000Z"


class Server(Administrator):
    def __init__(self, lab):
        self.lab = lab
        self.options = options_for(lab, Path(image.ROOT + CA))

    def start(self, layers):
        self.lab.machine.run(image.mounting(layers, self.lab.dir / "freeipa"))
        self.run("systemd-tmpfiles", "--create", "ipa.conf")
        for unit in UNITS:
            self.systemctl("start", unit)
        # The web application is slow to load, and a page that needs no login waits for that.
        run(["curl", "-s", "--cacert", self.options["ca_file"], f"https://{SERVER}/ipa/i18n_messages"])
        self.set_password("admin", PASSWORD)
        for user in USER, SERVICE_ADMIN:
            self.add(f"{user}@{REALM}", password=PASSWORD)
        self.command("group_add_member", "admins", user=[USER])
        self.command("role_add", "services")
        self.command("role_add_privilege", "services", privilege=["Service Administrators"])
        self.command("role_add_member", "services", user=[SERVICE_ADMIN])

    def run(self, *argv, **options):
        inside = ["unshare", "--uts", "sh", "-c", f'hostname {SERVER}; exec chroot {image.ROOT} "$@"', "-"]
        return self.lab.machine.run([*inside, *argv], env={"LDAPTLS_CACERT": CA}, **options)

    def systemctl(self, verb, unit):
        self.run("systemctl", verb, unit)
        if verb != "stop" and UNITS[unit]:
            wait_for_port(SERVER, UNITS[unit], timeout=180)

    def modify(self, dn, attribute, value):
        self.run(
            "ldapmodify",
            *AS_MANAGER,
            input=f"dn: {dn},{SUFFIX}\nreplace: {attribute}\n{attribute}: {value}\n",
        )

    def set_password(self, user, password):
        dn = f"uid={user},cn=users,cn=accounts"
        self.run("ldappasswd", *AS_MANAGER, "-s", password, f"{dn},{SUFFIX}")
        self.modify(dn, "krbPasswordExpiration", FAR_FUTURE)

    def answer(self, account, method, key, options):
        (answer,) = Commands(self.options | {"user": account}).run([(method, key, options)])
        return {"error": answer.error, "result": answer.result}

    def refuse_service_tickets(self, name):
        """As servers patched for CVE-2024-3183 do for every user."""
        self.modify(
            f"uid={name.partition('@')[0]},cn=users,cn=accounts", "krbTicketFlags", NO_SERVICE_TICKETS
        )

    @contextmanager
    def outage(self):
        """Apache is up, and the application behind it cannot be reached."""
        sockets = list(Path(image.ROOT, "run/apache2").glob("wsgi*.sock"))
        modes = [each.stat().st_mode for each in sockets]
        for each in sockets:
            each.chmod(0)
        yield
        for each, mode in zip(sockets, modes, strict=True):
            each.chmod(mode)

    def give_keys(self, name, enctypes):
        """Returns the keytab. FreeIPA dates keys to the second, so this waits for one of its own."""
        began = int(time.time())
        wait_until(lambda: int(time.time()) > began, "the next second")
        folder = Path(tempfile.mkdtemp(dir=f"{image.ROOT}/tmp"))
        login = ("-H", f"ldaps://{SERVER}", "-D", f"uid=admin,cn=users,cn=accounts,{SUFFIX}", "-w", PASSWORD)
        keys = ("-p", name, "-e", ",".join(map(name_of, enctypes)), "-k", f"/tmp/{folder.name}/keytab")
        self.run("ipa-getkeytab", *login, *keys)
        return folder / "keytab"


@contextmanager
def freeipa(hosts=0):
    layers = image.layers()
    # FreeIPA takes no loopback address for its own.
    with Lab(hosts, realm=False, own_network=True) as lab:
        server = Server(lab)
        server.start(layers)
        with rig_for(lab, backend="freeipa", options=server.options) as rig:
            rig.directory = server
            yield rig
