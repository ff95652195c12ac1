"""Whether a product has the settings that the playbooks name. It passes over a misspelt one in silence."""

from zipfile import ZipFile

from provision.inventory.loading import load
from provision.inventory.playbooks import Library
from tests.inventory.support import ROOT


def playbook_keys(files, prefixes):
    """Those that a rule writes to these files or a risk looks for there, less the globs."""
    library = Library(load(ROOT / "inventory.example.yaml"))
    keys = {key for _, _, rule in library.rules for name in files for key in rule.settings.get(name, ())}
    unsafe = [each for risk in library.risks.values() for each in risk.settings if each.file in files]
    keys |= {match.key for each in unsafe for match in (each, *each.only_if)}
    keys |= {role.tokens.setting for role in library.roles.values() if role.tokens}
    return {key for key in keys if key.startswith(prefixes) and "*" not in key}


def unknown_to(jars, keys):
    """The keys that no class of these jars has as a whole string."""
    missing = {len(key).to_bytes(2) + key.encode(): key for key in keys}
    for jar in jars:
        with ZipFile(jar) as archive:
            code = b"".join(archive.read(name) for name in archive.namelist() if name.endswith(".class"))
        missing = {constant: key for constant, key in missing.items() if constant not in code}
    return set(missing.values())
