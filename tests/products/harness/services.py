"""Daemons on the lab's hosts, which both a test and `provision restart` can restart."""

import re
import shlex
import time
from pathlib import Path

from tests.lab import Lab, wait_until
from tests.lab.jdk import QUICK_START
from tests.lab.machine import SYSTEM_PATH, is_listening

LOGS = Lab.dir / "logs"
MANAGER = "/usr/local/sbin/lab-service"
START_SECONDS = 420


def java(*classpath, home=None, heap="400m"):
    """The start of a shell command for a small JVM. A Path on the classpath stands for its jars too."""
    entries = [f"{entry}:{entry}/*" if isinstance(entry, Path) else entry for entry in classpath]
    program = f"{home}/bin/java" if home else "java"
    options = [*QUICK_START, f"-Xmx{heap}", "-Djava.net.preferIPv4Stack=true"]
    return shlex.join([program, *options, "-cp", ":".join(entries)])


def restart_command(name):
    """For `roles.ROLE.restart.command`."""
    return f"{MANAGER} restart {name}"


def tail(log, lines=60):
    """The end of a log, without the frames of Java's stack traces."""
    text = log.read_text(errors="replace")
    return "\n".join([line[:400] for line in text.splitlines() if not line.startswith("\tat ")][-lines:])


class Service:
    """A bash `script` that stays in the foreground, run as `user`. It ends with the lab at the latest.

    ready  a port on the host's address, a regular expression for the log, or a function
    """

    def __init__(self, host, name, script, *, user, ready):
        self.host, self.name, self._ready = host, name, ready
        self.log = LOGS / f"{name}-{host}.log"
        LOGS.mkdir(exist_ok=True)
        become = ["setpriv", f"--reuid={user}", f"--regid={user}", "--init-groups", "--reset-env"]
        command = shlex.join([*become, "env", f"PATH={SYSTEM_PATH}", "bash", "-c", script])
        host.write(f"/etc/lab-services/{name}", f"exec {command}\n")
        host.write(MANAGER, Path(__file__).with_name("lab-service.sh").read_text(), mode=0o755)

    def __str__(self):
        return f"{self.name} on {self.host}"

    def _manage(self, action, **options):
        return self.host.run([MANAGER, action, self.name], **options)

    def start(self, *, wait=True):
        self._manage("start")
        return self.wait() if wait else self

    def stop(self):
        self._manage("stop")

    def kill(self):
        self._manage("kill")

    def restart(self):
        self._manage("restart")
        return self.wait()

    @property
    def running(self):
        return self._manage("status", check=False).returncode == 0

    @property
    def pid(self):
        """As its host sees it. It changes with each restart."""
        return int(self.host.read(f"/etc/lab-services/{self.name}.pid"))

    def output(self):
        """What it has printed since it was last started."""
        return self.log.read_text(errors="replace")

    def _is_ready(self):
        if isinstance(self._ready, int):
            return is_listening(self.host.address, self._ready)
        return self._ready() if callable(self._ready) else re.search(self._ready, self.output())

    def wait(self):
        self.wait_until(self._is_ready, "it to serve")
        return self

    def wait_until(self, condition, what, timeout=START_SECONDS):
        """Like the lab's `wait_until`, but fails at once if the daemon ends, and shows its log."""

        def reached():
            if not (value := condition()):
                assert self.running, f"{self} ended"
                time.sleep(0.5)
            return value

        try:
            return wait_until(reached, what, timeout)
        except (AssertionError, TimeoutError) as error:
            error.add_note(f"While waiting for {what}, {self} logged:\n{tail(self.log)}")
            raise
