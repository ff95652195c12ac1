"""The lab itself: an operator's machine with the KDCs on it, and the hosts around it."""

import os
import socket
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path

from tests.lab import namespaces
from tests.lab.cache import CACHE
from tests.lab.host import SHOWN_THROUGH, Host
from tests.lab.machine import Machine, run
from tests.lab.realm import OTHER_REALM, POLICY, REALM, Kdc, krb5_conf

PROVISION = Path(sys.executable).with_name("provision")
KDC, REPLICA, OTHER_KDC = "kdc.lab.test", "kdc2.lab.test", "kdc.other.test"
SERVICE_ACCOUNTS = ("hdfs", "mapred", "yarn", "zookeeper")
ACCOUNTS = (*SERVICE_ACCOUNTS, "deploy", "alice", "bob")
HOSTS_STARTED_AT_ONCE = 50
SETUP = """
ip link set lo up
mount -t tmpfs -o mode=755 lab /run
mount -t tmpfs lab /dev/shm
mkdir /run/lab /run/sshd /run/etc
cp -a /etc/. /run/etc
mount --bind /run/etc /etc
"""
# None leaves the variable unset.
ENVIRONMENT = {
    "HOME": "/run/home",
    "KRB5CCNAME": "FILE:/run/lab/ccache",
    "KRB5RCACHEDIR": "/run/lab",
    "KRB5_CONFIG": None,
    "KRB5_KDC_PROFILE": None,
    "SSH_AUTH_SOCK": None,
}

_open_labs = []


@cache
def _outside():
    """The namespaces and environment that this process had before its first lab."""
    return namespaces.open_namespaces("thread-self"), {name: os.environ.get(name) for name in ENVIRONMENT}


def _move_to(descriptors, environment):
    namespaces.enter(descriptors)
    for name, value in environment.items():
        os.environ.pop(name, None)
        if value is not None:
            os.environ[name] = value


class Lab:
    """Inside `with Lab(...)`, this thread and all it starts see only the lab's network, /etc and /run.

    hosts        how many, or their names
    realm        False: krb5.conf names kdc.lab.test:88, but nothing serves it
    preauth      principals need pre-authentication, and a `default` password policy applies
    kadmind      also serve remote kadmin
    replica      a second KDC, which learns of changes only at `sync_replica()`
    other_realm  also serve OTHER.TEST
    own_network  each host has its own interface, so that a server sees which host is calling
    accounts     more accounts for every host
    storage      an empty folder to hold the hosts' files, which are otherwise in memory
    """

    dir = Path("/run/lab")
    cache = Path("/run/cache")  # Where every account on every host can read the downloads.
    home = Path(ENVIRONMENT["HOME"])

    def __init__(
        self,
        hosts=0,
        *,
        realm=True,
        preauth=False,
        kadmind=False,
        replica=False,
        other_realm=False,
        own_network=False,
        accounts=(),
        storage=None,
    ):
        numbered = isinstance(hosts, int)
        self.names = [f"n{i:04}.lab.test" for i in range(1, hosts + 1)] if numbered else list(hosts)
        self.hosts = []
        self.work = self.dir / "work"
        self.kdc = self.replica = self.other_kdc = self.kadmind = None
        self._realm, self._preauth, self._kadmind = realm, preauth, kadmind
        self._replica, self._other_realm = replica, other_realm
        self.own_network, self._storage = own_network, storage
        self._accounts = dict.fromkeys((*ACCOUNTS, *accounts))
        network = "10.77" if own_network else "127.0"
        self.addresses = {name: f"{network}.0.{i}" for i, name in enumerate((KDC, REPLICA, OTHER_KDC), 1)}
        for i, name in enumerate(self.names):
            self.addresses[name] = f"{network}.{i // 250 + 1}.{i % 250 + 1}"

    def __enter__(self):
        with ExitStack() as cleanup:
            self._start_operator_machine(cleanup)
            self._write_names()
            self._write_accounts()
            self._write_ssh_identity()
            self._start_realms()
            for first in range(0, len(self.names), HOSTS_STARTED_AT_ONCE):
                self._start_hosts(self.names[first : first + HOSTS_STARTED_AT_ONCE])
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def enter(self):
        """With several labs open, the newest is the one in view. This brings another one back."""
        _move_to(self._namespaces, ENVIRONMENT)

    @staticmethod
    @contextmanager
    def outside():
        """Step out of the lab for a moment, to download something."""
        _move_to(*_outside())
        try:
            yield
        finally:
            _open_labs[-1].enter()

    def _start_operator_machine(self, cleanup):
        _move_to(*_outside())
        self._lifeline, held_end = os.pipe()
        cleanup.callback(os.close, self._lifeline)
        self.machine = Machine(SETUP, self._lifeline, own_network=True)
        cleanup.callback(self._end_machines, held_end)
        self.machine.wait_for_setup()
        self._namespaces = namespaces.open_namespaces(self.machine.pid)
        _open_labs.append(self)
        cleanup.callback(self._leave)
        self.enter()
        if self._storage:
            run(["mount", "--bind", self._storage, self.dir])
            self.dir.chmod(0o755)
        self.work.mkdir()
        CACHE.mkdir(exist_ok=True)
        run(["mount", "--bind", "-o", "X-mount.mkdir", CACHE, self.cache])
        for path in SHOWN_THROUGH:
            run(["mount", "--bind", "-o", "X-mount.mkdir", path, f"/run/shown{path}"])

    def _leave(self):
        _open_labs.remove(self)
        if _open_labs:
            _open_labs[-1].enter()
        else:
            _move_to(*_outside())
        for descriptor in self._namespaces:
            os.close(descriptor)

    def _end_machines(self, held_end):
        machines = (*self.hosts, self.machine)
        for machine in machines:
            machine.kill()
        os.close(held_end)
        for machine in machines:
            machine.wait_for_end()

    def _write_names(self):
        lines = "".join(f"{address} {name}\n" for name, address in self.addresses.items())
        self.machine.write("/etc/hosts", f"127.0.0.1 localhost {socket.gethostname()}\n{lines}")
        databases = ("passwd", "group", "shadow", "hosts", "services", "protocols")
        self.machine.write("/etc/nsswitch.conf", "".join(f"{name}: files\n" for name in databases))
        if self.own_network:
            steps = [f"address add {self.addresses[kdc]}/16 dev lab" for kdc in (KDC, REPLICA, OTHER_KDC)]
            # A fixed hardware address: otherwise it changes as hosts join.
            steps = ["link add lab address 02:00:00:00:00:01 up type bridge", *steps]
            run(["ip", "-batch", "-"], input="\n".join(steps))

    def _write_accounts(self):
        added = {"passwd": [], "shadow": [], "group": [f"hadoop:x:2000:{','.join(SERVICE_ACCOUNTS)}"]}
        for uid, name in enumerate(self._accounts, 2001):
            added["passwd"].append(f"{name}:x:{uid}:{uid}::/home/{name}:/bin/sh")
            added["shadow"].append(f"{name}:*:20000::::::")
            added["group"].append(f"{name}:x:{uid}:")
            home = self.dir / "homes" / name
            home.mkdir(parents=True)
            os.chown(home, uid, uid)
        added["passwd"].insert(0, f"root:x:0:0::{self.home}:/bin/sh")
        added["shadow"].insert(0, "root:*:20000::::::")
        for database, lines in added.items():
            path = Path("/etc", database)
            taken = {line.split(":")[0] for line in lines}
            kept = [line for line in path.read_text().splitlines() if line.split(":")[0] not in taken]
            path.write_text("\n".join(lines + kept) + "\n")
        self.machine.write("/etc/sudoers.d/lab", "deploy ALL=(ALL) NOPASSWD: ALL\n", mode=0o440)

    def _write_ssh_identity(self):
        """root's ~/.ssh holds a key that every account accepts, and the hosts' one host key."""
        ssh = self.home / ".ssh"
        ssh.mkdir(parents=True, mode=0o700)
        for key in (ssh / "id_ed25519", self.dir / "hostkey"):
            run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key])
        self.machine.write("/etc/ssh/lab_keys", (ssh / "id_ed25519.pub").read_text())
        public = (self.dir / "hostkey.pub").read_text()
        (ssh / "known_hosts").write_text("".join(f"{n},{self.addresses[n]} {public}" for n in self.names))
        (self.dir / "sshd_config").write_text(
            f"HostKey {self.dir}/hostkey\nAuthorizedKeysFile /etc/ssh/lab_keys\nStrictModes no\n"
            "UsePAM no\nPidFile none\nSubsystem sftp internal-sftp\n"
        )

    def _start_realms(self):
        kdcs = {REALM: [KDC, REPLICA] if self._replica else [KDC]}
        if self._other_realm:
            kdcs[OTHER_REALM] = [OTHER_KDC]
            self.other_kdc = self._kdc(OTHER_REALM, OTHER_KDC)
        self.machine.write("/etc/krb5.conf", krb5_conf(kdcs))
        if self._realm:
            self.kdc = self._kdc(REALM, KDC)
        self.machine.write("/etc/krb5kdc/kdc.conf", self.kdc.profile.read_text() if self.kdc else "")
        for kdc in filter(None, (self.kdc, self.other_kdc)):
            kdc.create()
            kdc.start()
        if self._preauth:
            self.kadmin(f"addpol {POLICY} default")
        if self._kadmind:
            self.kadmind = self.kdc.start_kadmind()
        if self._replica:
            self.replica = self._kdc(REALM, REPLICA)
            self.sync_replica()
            self.replica.start()

    def _kdc(self, realm, name):
        return Kdc(self.machine, self.dir, realm, name, self.addresses[name], preauth=self._preauth)

    def _start_hosts(self, names):
        hosts = [
            Host(name, self.addresses[name], self.dir, self._lifeline, own_network=self.own_network)
            for name in names
        ]
        self.hosts += hosts
        for host in hosts:
            host.wait_for_setup()
            if self.own_network:
                run(f"ip link add v{host.pid} up master lab type veth peer eth0 netns {host.pid}".split())
                steps = f"link set lo up\nlink set eth0 up\naddress add {host.address}/16 dev eth0"
                host.run(["ip", "-batch", "-"], input=steps)
            host.start(wait=False)
        for host in hosts:
            host.wait_for_sshd()

    def host(self, name):
        return self.hosts[self.names.index(name)]

    def kadmin(self, *requests, check=True):
        return self.kdc.kadmin(*requests, check=check)

    def sync_replica(self):
        self.replica.copy_from(self.kdc)

    def keytab(self, *principals):
        """Create the principals that are missing, and return a new keytab with the current keys of all."""
        present = self.kdc.principals()
        missing = [name for name in principals if not {name, f"{name}@{REALM}"} & present]
        path = Path(tempfile.mkdtemp(dir=self.dir), "keytab")
        self.kadmin(
            *(f"addprinc -randkey {name}" for name in missing),
            *(f"ktadd -norandkey -k {path} {name}" for name in principals),
        )
        return path

    def logs_in(self, keytab, principal, *, kdc=None):
        """Whether `kinit -kt` succeeds; with `kdc`, against that one alone."""
        return self._with_ticket(keytab, principal, kdc, [])

    def decrypts(self, keytab, principal, *, kdc=None, client=None):
        """Whether the keytab opens a fresh ticket for `principal`, fetched by `client`: (keytab, name)."""
        return self._with_ticket(*(client or (keytab, principal)), kdc, [["kvno", "-k", keytab, principal]])

    def _with_ticket(self, keytab, principal, kdc, commands):
        with tempfile.TemporaryDirectory(dir=self.dir) as folder:
            env = {**os.environ, "KRB5CCNAME": f"FILE:{folder}/ccache"}
            if kdc:
                env["KRB5_CONFIG"] = f"{folder}/krb5.conf"
                Path(env["KRB5_CONFIG"]).write_text(krb5_conf({kdc.realm: [kdc.name]}))
            commands = [["kinit", "-kt", keytab, principal], *commands]
            return all(run(command, check=False, env=env).returncode == 0 for command in commands)

    def inventory(self, extra=""):
        """The text of an inventory with every host, on the lab's realm if it has one."""
        backend = "kdc: {backend: kadmin.local}\n" if self.kdc else ""
        return f"realm: {REALM}\nhosts: [{', '.join(self.names)}]\n{backend}{extra}"

    def provision(self, *arguments, inventory=None, expect=0, work=None, env=None, **options):
        """Run the real command in `work`, and check its exit status unless `expect` is None."""
        work = work or self.work
        if inventory is not None:
            (work / "inventory.yaml").write_text(inventory)
        env = {**self.environment(), **(env or {})}
        done = run([PROVISION, *arguments], check=False, cwd=work, env=env, **options)
        assert expect in (None, done.returncode), f"exit {done.returncode}:\n{done.stdout}{done.stderr}"
        return done

    def environment(self):
        """The state's key stays in the lab's home, so that it outlives any one test."""
        return {**os.environ, "XDG_CONFIG_HOME": str(self.home / ".config")}

    def spawn_provision(self, *arguments, work=None):
        """Start a command that keeps running, such as `kdc serve`."""
        env = {"HOME": self.home, "KRB5CCNAME": ENVIRONMENT["KRB5CCNAME"]}
        log = Path(tempfile.mkdtemp(dir=self.dir), "provision.log")
        return self.machine.spawn(["env", "-C", work or self.work, PROVISION, *arguments], log, env=env)
