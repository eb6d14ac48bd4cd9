"""What the command line named, which every visitor starts on."""

from typing import NamedTuple

from vizaug.recipes.json_format import StoredRecipe


class CliPipeline(NamedTuple):
    title: str
    original: object  # of any library, and never converted


recipe: StoredRecipe | None = None  # None too where the pipeline cannot become steps
pipeline: CliPipeline | None = None


def audit_only_note() -> str:
    """Says so if the pipeline could not become the recipe."""
    if pipeline is None or recipe is not None:
        return ""
    return f"{pipeline.title} cannot become editable steps. The Audit page runs it as it is."
