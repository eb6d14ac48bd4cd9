import pytest

from vizaug.core.text import percent


@pytest.mark.parametrize(
    ("share", "text"),
    [
        (0, "0%"),
        (1e-9, "under 0.001%"),
        (0.00052, "0.052%"),
        (0.0999, "10%"),
        (0.125, "12.5%"),
        (0.73, "73%"),
        (0.9996, "over 99.9%"),
        (1, "100%"),
    ],
)
def test_a_share_never_reads_as_none_or_all_unless_it_is(share, text):
    assert percent(share) == text
