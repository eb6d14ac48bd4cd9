"""The recipe and the pipeline from the command line, which every visitor starts with."""

from typing import NamedTuple

from vizaug.recipes.json_format import StoredRecipe


class CliPipeline(NamedTuple):
    title: str
    original: object  # of any library, and never converted


recipe: StoredRecipe | None = None  # also None if the pipeline cannot be converted
pipeline: CliPipeline | None = None


def audit_only_note() -> str:
    """A notice if the command line's pipeline could not be converted to a recipe, else ""."""
    if pipeline is None or recipe is not None:
        return ""
    return f"{pipeline.title} cannot become editable steps. The Audit page runs it as it is."
