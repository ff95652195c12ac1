"""What every product's test shares: its daemons, its clients, and the rotations that they must not notice."""

from tests.lab.downloads import compiled, jars, jdk
from tests.products.harness.clients import PATIENT_CURL, REPEAT, Loop, repeated
from tests.products.harness.sequence import STEPS, run_sequence
from tests.products.harness.services import Service, java, restart_command

__all__ = [
    "PATIENT_CURL",
    "REPEAT",
    "STEPS",
    "Loop",
    "Service",
    "compiled",
    "jars",
    "java",
    "jdk",
    "repeated",
    "restart_command",
    "run_sequence",
]
