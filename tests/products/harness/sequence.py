"""The changes that no client may notice."""

STEPS = ("rotate keys", "rotate certs", "rotate ca", "node remove", "restart")
COMMAND_SECONDS = 1500


def run_sequence(lab, check, *, remove=None, loops=(), steps=STEPS, reloads=True):
    """Run each step on the inventory in `lab.work`, and end with `apply` and `verify`. All must exit 0.

    check   tries new clients: it is called with each step's name, once that step is done
    remove  the name of the host to remove, which should hold a certificate
    loops   clients that are already running, and must never fail
    reloads False lets a step stop for a daemon with an old certificate; `restart` then has to finish it

    Returns what each step printed.
    """
    printed = {}
    for step in (*steps, "apply"):
        arguments = [*step.split(), *([remove] if step == "node remove" else []), "--yes"]
        may_wait = not reloads and step in ("rotate ca", "node remove")
        done = lab.provision(*arguments, timeout=COMMAND_SECONDS, expect=None if may_wait else 0)
        printed[step] = done.stdout + done.stderr
        try:
            if done.returncode:
                assert done.returncode == 1 and "provision restart" in printed[step]
                check(step)
                lab.provision("restart", "--yes", timeout=COMMAND_SECONDS)
            check(step)
            for loop in loops:
                loop.assert_unharmed()
        except Exception as error:
            error.add_note(f"This was after `provision {step}`, which printed:\n{printed[step]}")
            raise
    printed["verify"] = lab.provision("verify", timeout=COMMAND_SECONDS).stdout
    return printed
