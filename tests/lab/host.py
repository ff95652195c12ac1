"""One managed host: its own name, processes, /etc, /var, /opt, /usr/local, /home and /tmp, and an sshd."""

import sys
from pathlib import Path

from tests.lab.machine import Machine

OVERLAID = ("/etc", "/var", "/opt", "/usr/local", "/home")
EMPTY = {"/tmp": "1777", "/dev/shm": "1777", "/run/home": "700"}
# The parts of the project that a host's own folders would hide.
_PROJECT = {Path(__file__).parents[2], Path(sys.prefix), Path(sys.base_prefix)}
SHOWN_THROUGH = sorted(path for path in _PROJECT if path.parts[1:2] in (("tmp",), ("home",)))


class Host(Machine):
    def __init__(self, name, address, lab_dir, lifeline, *, own_network):
        self.name = name
        self.address = address
        self.sshd = None
        self._lab_dir = lab_dir
        self._dir = lab_dir / "hosts" / name
        fstab = self._write_fstab()
        setup = f"hostname {name}\nmount --all --fstab {fstab}\nmount -t proc proc /proc"
        super().__init__(setup, lifeline, own_network=own_network)

    def __str__(self):
        return self.name

    def _write_fstab(self):
        lines = [f"host {folder} tmpfs mode={mode}" for folder, mode in EMPTY.items()]
        for folder in OVERLAID:
            upper, work = (self._dir / part / folder.lstrip("/") for part in ("upper", "work"))
            for layer in (upper, work):
                layer.mkdir(parents=True)
                layer.chmod(0o755)
            lower = self._lab_dir / "homes" if folder == "/home" else folder
            lines.append(f"host {folder} overlay lowerdir={lower},upperdir={upper},workdir={work}")
        lines.append("host /var/tmp tmpfs mode=1777")  # Or it would show the files of tests running beside.
        fstab = self._dir / "fstab"
        fstab.write_text("\n".join(lines) + "\n")
        return fstab

    def start(self, *sshd_options, wait=True):
        """Start or restart sshd. Each option is a line of sshd_config, and wins over the lab's own."""
        self.stop()
        options = [word for option in sshd_options for word in ("-o", option)]
        sshd = ["/usr/sbin/sshd", "-D", "-e", "-f", self._lab_dir / "sshd_config", *options]
        self.sshd = self.spawn([*sshd, "-o", f"ListenAddress={self.address}"], self._dir / "sshd.log")
        if wait:
            self.wait_for_sshd()

    def wait_for_sshd(self):
        self.sshd.wait_until(lambda: "Server listening" in self.sshd.output(), f"sshd on {self}")

    def stop(self):
        """Refuse new SSH connections. Files, daemons and `run` stay as they are."""
        if self.sshd:
            self.sshd.stop()
            self.sshd.log.unlink()
            self.sshd = None

    def show_project(self):
        """Let the host run the project's own commands, wherever the checkout is."""
        for path in SHOWN_THROUGH:
            self.run(["mount", "--bind", "-o", "X-mount.mkdir", f"/run/shown{path}", path])

    def hide(self, *programs):
        """Make it look as if the programs were not installed."""
        for program in programs:
            self.run(f'mount --bind /dev/null "$(command -v {program})"')
