"""A recipe that one page keeps for itself."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from vizaug.core.sample import Sample
from vizaug.pipeline.transform import Transform
from vizaug.ui.controls.inbox import Inbox
from vizaug.ui.recipe import Recipe
from vizaug.ui.run_result import RunResult, run_recipe


@dataclass
class RecipeDraft(Inbox):
    """What the editor edits, apart from the workspace's recipe. `own_draft` gives one.

    Attributes:
        key: The editor's.
        offer: The steps that can be added, one of a class, each with the arguments that it starts with.
        fill_is_chosen: The user has set the mask fill.
        refusals: Why the last edits were refused, by step key and argument name.
    """

    key: str
    recipe: Recipe
    seed: int = 0
    addable: Sequence[Transform] = ()
    user_set_fill: bool = False
    edit_errors: dict[tuple[str | None, str | None], str] = field(default_factory=dict)
    _last: tuple[tuple[Recipe, Sample, int], RunResult] | None = None

    def run_result(self, sample: Sample) -> RunResult:
        """The recipe's run on `sample`. It is made again only when something has changed."""
        inputs = (self.recipe, sample, self.seed)
        if self._last is None or self._last[0] != inputs:
            self._last = None  # frees the old result before the new one is made
            self._last = (inputs, run_recipe(*inputs))
        return self._last[1]
