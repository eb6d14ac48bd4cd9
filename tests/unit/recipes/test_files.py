import json
import random
import subprocess
import sys

import pytest
import torch
from catalogue import VARIANTS
from support import assert_same, make_sample

import vizaug as va
from vizaug.recipes.json_format import decode_recipe, encode_recipe

PIPE = va.Compose(
    [
        va.RandomResizedCrop(40, key='my "crop" é'),
        va.RandomChoice([va.RandomRotation(15), va.GaussianNoise(), va.RandomFlip()], [1, 2, 0.1]),
        va.ColorJitter(0.1 + 0.2),
    ],
    mask_fill=255,
)
TEXT = encode_recipe(PIPE)


@pytest.fixture
def load(tmp_path):
    def load(data):
        (tmp_path / "mine.json").write_bytes(data if isinstance(data, bytes) else data.encode())
        return va.load_recipe(tmp_path / "mine.json")

    return load


def test_every_step_and_option_comes_back_equal():
    steps = [case.step() for case in VARIANTS if case.declaration.name != "ToFile"]
    assert decode_recipe(encode_recipe(va.Compose(steps))).pipeline == va.Compose(steps)


def test_a_lone_step_draws_the_same_after_loading(tmp_path):
    step = va.RandomChoice([va.RandomRotation(30), va.RandomAffine(30)])
    step.save(tmp_path / "step.json")
    assert_same(va.load_recipe(tmp_path / "step.json")(make_sample(), seed=3), step(make_sample(), seed=3))


@pytest.mark.slow
def test_another_process_gets_the_very_same_tensor(tmp_path):
    PIPE.save(tmp_path / "recipe.json")
    image = make_sample().image
    torch.save(image, tmp_path / "x.pt")
    script = (
        "import sys, torch, vizaug; folder = sys.argv[1];"
        "pipe = vizaug.load_recipe(folder + '/recipe.json'); x = torch.load(folder + '/x.pt');"
        "torch.save([pipe(x, seed=seed) for seed in range(6)], folder + '/y.pt')"
    )
    subprocess.run([sys.executable, "-c", script, str(tmp_path)], check=True)
    for seed, output in enumerate(torch.load(tmp_path / "y.pt")):
        assert torch.equal(output, PIPE(image, seed=seed))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_bom_and_crlf_change_nothing(load, encoding):
    assert load(TEXT.replace("\n", "\r\n").encode(encoding)) == PIPE


def test_steps_that_are_off_are_kept_but_not_run(load):
    off = {"ColorJitter-1", "RandomChoice-1/GaussianNoise-1"}
    assert decode_recipe(encode_recipe(PIPE, off)) == (PIPE, off)
    _, choice = load(encode_recipe(PIPE, off)).transforms
    assert ([step.key for step in choice.transforms], choice.weights) == (
        ["RandomRotation-1", "RandomFlip-1"],
        (1, 0.1),
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            '"RandomRotation"',
            '"randomrotaton"',
            "In step 2.1: there is no step 'randomrotaton'. Did you mean 'RandomRotation'",
        ),
        ('"degrees"', '"degree"', "In step 2.1: RandomRotation: .*Did you mean `degrees`"),
        ('"version": 1', '"version": 7', "version 7 recipe.*Upgrade"),
        ('"version": 1', '"version": "1"', "whole number"),
        ('"arguments": {"mask_fill": 255}', '"mask_fill": 255', 'goes inside "arguments"'),
        ("255", '255, "mask_fill": 0', "'mask_fill' stands twice"),
        ("15.0]", "NaN]", "In step 2.1: .*finite"),
        ('"GaussianNoise",', '"ToFile", "arguments": {"root": "."},', "ToFile writes files"),
        ('"GaussianNoise",', '"os.system",', "no step 'os.system'"),
        ("\n]}", ",\n]}", "not valid JSON.*line"),
        ("vizaug recipe", "coco", "not a recipe"),
    ],
)
def test_a_fault_is_named_with_its_place(load, old, new, message):
    assert old in TEXT
    with pytest.raises(va.InputError, match=rf"mine\.json: .*{message}"):
        load(TEXT.replace(old, new))


@pytest.mark.parametrize("step", [va.ToFile("out"), lambda x: x], ids=["ToFile", "function"])
def test_what_cannot_be_saved_leaves_the_earlier_file(tmp_path, step):
    PIPE.save(tmp_path / "recipe.json")
    with pytest.raises(va.InputError, match="-1 cannot be in a recipe"):
        va.Compose([step]).save(tmp_path / "recipe.json")
    assert [path.name for path in tmp_path.iterdir()] == ["recipe.json"]
    assert va.load_recipe(tmp_path / "recipe.json") == PIPE


def test_any_value_anywhere_loads_or_is_refused():
    rng, refused = random.Random(0), 0
    odd = [
        None,
        True,
        -1,
        0,
        1e300,
        10**400,
        "",
        "x",
        [],
        [[]],
        [1, [2]],
        {},
        {"a": 1},
        [None],
        [{"step": 1}],
    ]
    names = [case for case in VARIANTS if not case.change and case.declaration.name != "ToFile"]
    for _ in range(1500):
        case = rng.choice(names)
        root = json.loads(encode_recipe(va.Compose([case.step()])))
        entry = root["steps"][0]
        arguments = entry.setdefault("arguments", {})
        holder, name = rng.choice(
            [
                (root, rng.choice(list(root))),
                (entry, rng.choice(list(entry))),
                *((arguments, each.name) for each in case.declaration.arguments),
            ]
        )
        holder[name] = rng.choice(odd)
        try:
            decode_recipe(json.dumps(root))
        except va.InputError:
            refused += 1
    assert 750 < refused < 1500


def test_an_argument_named_as_the_constructors_own_is_refused(tmp_path):
    path = tmp_path / "recipe.json"
    step = '{"step": "RandomFlip", "arguments": {"__dataclass_self__": 1}}'
    path.write_text(f'{{"format": "vizaug recipe", "version": 1, "steps": [{step}]}}')
    with pytest.raises(va.InputError, match="step 1: RandomFlip has no argument"):
        va.load_recipe(path)


def test_whole_numbers_may_be_written_with_a_point(tmp_path):
    path = tmp_path / "recipe.json"
    step = '{"step": "Resize", "arguments": {"size": [224.0, 224.0]}}'
    path.write_text(f'{{"format": "vizaug recipe", "version": 1.0, "steps": [{step}]}}')
    assert va.load_recipe(path) == va.Compose([va.Resize((224, 224))])
