import pytest

pytest.register_assert_rewrite("tests.kdc.contract", "tests.kdc.freeipa_rules", "tests.kdc.rigs")
