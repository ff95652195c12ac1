import pytest

from tests.products.harness.services import LOGS, tail


def pytest_itemcollected(item):
    """A module's first test also pays for its downloads."""
    item.add_marker(pytest.mark.lab)
    item.add_marker(pytest.mark.timeout(2400))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        report.sections += [(log.name, tail(log)) for log in sorted(LOGS.glob("*.log"))]
    return report
