"""Pascal VOC counts pixels from 1, but many programs that write it count from 0."""

import pytest
from dataset_files import picture

import vizaug as va
from vizaug.io.datasets import label_inference


def boxes(*starts):
    objects = "".join(
        f"<object><name>cat</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin><xmax>12</xmax><ymax>9</ymax>"
        "</bndbox></object>"
        for x, y in starts
    )
    return f"<annotation>{objects}</annotation>"


@pytest.mark.parametrize("spread", [2, 2000])
@pytest.mark.parametrize(
    ("telling", "start"),
    [((0, 3), [4, 5]), ((3, " 0.0"), [4, 5]), ((0.4, 3), [4, 5]), ((1, 1), [3, 4]), ((-2, 3), [3, 4])],
)
def test_one_box_at_zero_decides_for_the_whole_set(folder, monkeypatch, spread, telling, start):
    monkeypatch.setattr(label_inference, "_MAX_ANNOTATION_FILES", spread)
    files = {f"{n}.png": picture(n) for n in range(3)}
    files |= {"0.xml": boxes((4, 5)), "1.xml": boxes(telling, (4, 5)), "2.xml": boxes((4, 5))}
    root = folder(files)
    data = va.open_dataset(root)
    for sample in (*data, data[:1].surveyed()[0], va.load(root / "1.png", root / "1.xml")):
        assert sample.boxes[-1].tolist() == [*start, 12, 9]
    assert va.load(root / "0.png", root / "0.xml").boxes.tolist() == [[3, 4, 12, 9]]
