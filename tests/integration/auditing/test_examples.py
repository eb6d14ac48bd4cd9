"""Each bundled example has the fault that it claims."""

import pytest

import vizaug as va
from vizaug.auditing.examples import EXAMPLES
from vizaug.io.bundled import bundled_samples

FAULTS = {
    "corners": {"fill-as-class", "aliasing"},
    "flips": {"misaligned"},
    "smooth": {"invented-labels"},
    "overflow": {"wraparound"},
}


@pytest.mark.parametrize("id_", EXAMPLES)
def test_an_example_is_found_out_on_the_opening_sample(id_):
    report = va.audit(EXAMPLES[id_].pipeline, bundled_samples()["astronaut"].load(), draws=6)
    checks = {finding.check for finding in report.findings if finding.severity != "note"}
    assert FAULTS[id_] <= checks - {"fails"} == checks
