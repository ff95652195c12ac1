"""The changes that no client may notice."""

STEPS = ("rotate keys", "rotate certs", "rotate ca", "node remove", "restart")
COMMAND_SECONDS = 1500


def run_sequence(lab, check, *, remove=None, loops=(), steps=STEPS):
    """Run each step on the inventory in `lab.work`, and end with `apply` and `verify`. All must exit 0.

    check   tries new clients: it is called with each step's name, once that step is done
    remove  the name of the host to remove, which should hold a certificate
    loops   clients that are already running, and must never fail

    Returns what each step printed.
    """
    printed = {}
    for step in (*steps, "apply"):
        arguments = [*step.split(), *([remove] if step == "node remove" else []), "--yes"]
        done = lab.provision(*arguments, timeout=COMMAND_SECONDS)
        printed[step] = done.stdout + done.stderr
        try:
            check(step)
            for loop in loops:
                loop.assert_unharmed()
        except Exception as error:
            error.add_note(f"This was after `provision {step}`, which printed:\n{printed[step]}")
            raise
    printed["verify"] = lab.provision("verify", timeout=COMMAND_SECONDS).stdout
    return printed
