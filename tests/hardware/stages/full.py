"""The checks of `python -m glbackend --full`, as tests that several workers can share."""

from contextlib import ExitStack

import pytest

from glbackend.qualification.full import Findings, open_checks

_FINDINGS, _BACKENDS = Findings(), ExitStack()
_CHECKS = _BACKENDS.enter_context(open_checks(_FINDINGS))


def teardown_module():
    _BACKENDS.close()


@pytest.mark.parametrize("check", [x for x in _CHECKS if x.group != "speed"], ids=str)
def test_check(check, record_property):
    _FINDINGS.worst_ulp.clear()
    if faults := check.run():
        pytest.fail("\n".join(faults), pytrace=False)
    for op, error in _FINDINGS.worst_ulp.items():
        record_property("ulp", [op, error])


@pytest.mark.parametrize("check", [x for x in _CHECKS if x.group == "speed"], ids=str)
def test_speed(check, record_property):
    check.run()
    record_property("speed", [check.subject, list(_FINDINGS.speed[check.subject])])
