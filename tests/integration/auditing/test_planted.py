"""Each planted fault is found at its step, and its corrected version passes."""

import planted_labels
import planted_objects
import pytest
from support import require_recent_torchvision

import vizaug as va
from vizaug.auditing.checks.repeated_draws import RepeatedDrawsCheck
from vizaug.auditing.findings import CHECKS

PLANTED = planted_labels.PLANTED + planted_objects.PLANTED
pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.mark.parametrize("case", PLANTED, ids=lambda case: f"{case.check}-{case.library}-{case.step}")
def test_a_fault_is_found_at_its_step_and_not_once_it_is_fixed(case, monkeypatch):
    resizes_exactly = (case.check, case.step) == ("misaligned", "Resize-1")
    if case.library == "torchvision" and (case.check == "keypoints" or resizes_exactly):
        require_recent_torchvision()  # for KeyPoints, and a choice of interpolation for masks
    if case.check != "repeated-draws":  # forking costs more than all the rest
        monkeypatch.setattr(RepeatedDrawsCheck, "run_loader", lambda self: ())
    report = va.audit(case.build(True), case.data(), case.draws)
    assert report.library == case.library
    found = [(each.step, each.severity) for each in report.findings if each.check == case.check]
    assert found == [(case.step, case.severity)], (report.findings, report.not_checked)

    fixed = va.audit(case.build(False), case.data(), case.draws)
    assert case.check in fixed.passed, (fixed.findings, fixed.not_checked)
    assert not [each for each in fixed.findings if each.severity == "error"]
    assert not [why for each in (report, fixed) for why in each.not_checked.values() if "measurement" in why]


def test_every_check_is_planted_in_every_library_that_can_express_it():
    libraries = ("torchvision", "albumentations", "kornia", "monai", "function")
    checks = CHECKS.keys() - {"extras", "oriented-boxes"}  # test_targets.py plants these
    wanted = {(check, library) for check in checks for library in libraries}
    take_no_objects = {
        (check, library) for check in ("loose-boxes", "keypoints") for library in libraries[3:]
    }
    assert wanted - {(case.check, case.library) for case in PLANTED} == take_no_objects
