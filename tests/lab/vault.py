"""HashiCorp Vault, as a company's CA on a loopback port. micromamba fetches it on first use."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.lab.cache import cached
from tests.lab.machine import run, wait_until

PACKAGE = "vault=1.21.4"
TOKEN = "for-this-test"


def _download(folder):
    assert shutil.which("micromamba"), "these tests need `vault`, or `micromamba` to fetch it, on the PATH"
    run(["micromamba", "create", "--yes", "--prefix", folder / "env", "--channel", "conda-forge", PACKAGE])


def program():
    return Path(shutil.which("vault") or cached("vault", [Path(__file__)], _download) / "env/bin/vault")


@contextmanager
def serving(home):
    """Yields the environment in which `vault` reaches it. It has a root CA mounted at `pki`."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    environment = {
        "PATH": f"{os.environ['PATH']}:{program().parent}",
        "HOME": str(home),
        "VAULT_ADDR": f"http://{address}",
        "VAULT_TOKEN": TOKEN,
    }
    options = ["-dev", "-dev-no-store-token", f"-dev-root-token-id={TOKEN}", f"-dev-listen-address={address}"]
    with (
        (home / "vault.log").open("wb") as log,
        subprocess.Popen([program(), "server", *options], env=environment, stdout=log, stderr=log) as server,
    ):
        try:
            wait_until(lambda: b"Root Token" in (home / "vault.log").read_bytes(), "Vault")
            for command in (
                "secrets enable -max-lease-ttl=3650d pki",
                "write pki/root/generate/internal common_name=Company key_type=ec ttl=3650d",
            ):
                run([program(), *command.split()], env=environment)
            yield environment
        finally:
            server.kill()
