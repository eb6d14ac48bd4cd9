import pytest

from vizaug.io.bundled import bundled_samples
from vizaug.recipes.json_format import decode_recipe, encode_recipe
from vizaug.recipes.presets import PRESETS


@pytest.mark.parametrize("name", PRESETS)
def test_a_preset_runs_on_its_sample_invents_no_label_and_can_be_saved(name):
    preset = PRESETS[name]
    sample, pipe = bundled_samples()[preset.sample].load(), preset.pipeline()
    for output in pipe.batch([sample] * 4, seed=0):
        assert output.image.float().isfinite().all()
        assert set(output.mask.unique().tolist()) <= {*sample.classes, output.ignore}
    assert decode_recipe(encode_recipe(pipe)).pipeline == pipe
