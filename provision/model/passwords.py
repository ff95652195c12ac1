"""The bar that every new password and passphrase has to pass. One that is already in use is not judged."""

from provision.model.errors import UsageError

SHORTEST = 10
# As powers of ten. A KDC can slow a guesser down; nothing slows one who has a copy of a file.
PASSWORD_GUESSES, PASSPHRASE_GUESSES = 6, 8
_JUDGED = 72  # Characters: zxcvbn takes no more.


def check_password(password: str, what: str, *, shortest: int = SHORTEST) -> None:
    _check(password, what, shortest, PASSWORD_GUESSES)


def check_passphrase(passphrase: str, what: str) -> None:
    _check(passphrase, what, SHORTEST, PASSPHRASE_GUESSES)


def _check(secret: str, what: str, shortest: int, guesses: int) -> None:
    from zxcvbn import zxcvbn

    if len(secret) < shortest:
        fault = f"needs at least {shortest} characters"
    elif zxcvbn(secret[:_JUDGED])["guesses_log10"] < guesses:
        fault = "is too easy to guess: it is mostly common passwords, repeats or sequences"
    else:
        return
    raise UsageError(
        f"{what} {fault}. Nothing was changed. Four unrelated words make a good one, and so does "
        "`openssl rand -hex 20`."
    )
