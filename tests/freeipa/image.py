"""FreeIPA's files: a Debian system, and a layer over it for each script in steps/. All are cached."""

from functools import partial
from pathlib import Path

from tests.lab.cache import cached
from tests.lab.machine import SYSTEM_PATH, run

STEPS = Path(__file__).with_name("steps")
HOURS = 3600
ROOT = "/run/freeipa"


def layers():
    """The folders to overlay, topmost first."""
    made = [cached("freeipa-debian", [], _bootstrap) / "files"]
    for step in sorted(STEPS.glob("*.sh")):
        sources = [path for path in STEPS.iterdir() if path.name[0] <= step.name[0]]
        made.insert(0, cached(f"freeipa-{step.stem}", sources, partial(_take, step, made[:])) / "files")
    return made


def mounting(below, folder):
    """A script that assembles the system at ROOT, with its changes going to `folder`."""
    overlay = f"lowerdir={':'.join(map(str, below))},upperdir={folder}/files,workdir={folder}/work"
    return f"""
mkdir -p {folder}/files {folder}/work
mount -t overlay -o X-mount.mkdir,{overlay} freeipa {ROOT}
mount -t proc proc {ROOT}/proc
mount --rbind /dev {ROOT}/dev
for each in run tmp dev/shm; do mount -t tmpfs freeipa {ROOT}/$each; done
chmod 755 {ROOT}/run
mkdir -m 1777 {ROOT}/run/lock
"""


def _bootstrap(folder):
    _privately(f"debootstrap --variant=minbase bookworm {folder}/files")


def _take(step, below, folder):
    script = f"""
mount -t tmpfs freeipa /run
{mounting(below, folder)}
cp {STEPS}/* {ROOT}/tmp
chroot {ROOT} sh -e /tmp/{step.name} >{folder}/log 2>&1 || ! tail -n 50 {folder}/log
"""
    _privately(script, *["--net"] * (len(below) > 1))  # Only the first step downloads.


def _privately(script, *more):
    unshare = ["unshare", "--mount", "--uts", "--ipc", "--pid", "--kill-child", *more]
    run([*unshare, "sh", "-ec", script], env={"PATH": SYSTEM_PATH}, timeout=2 * HOURS, umask=0o022)
