"""The audit's cheap checks, as badges on the steps' cards."""

import logging
from collections import defaultdict
from typing import Any

from vizaug.auditing.findings import FAILS, TITLES, Finding
from vizaug.auditing.quick import facts_of, quick_findings
from vizaug.core.errors import InputError
from vizaug.ui.recipe import Recipe, owners_of
from vizaug.ui.text import plain
from vizaug.ui.workspace import Workspace


def step_badges(workspace: Workspace) -> dict[str, list[dict[str, Any]]]:
    """By the guilty step's path. Under "" are those that no one step is to blame for."""
    found = defaultdict(list)
    for finding in _findings(workspace):
        found[_card_of(finding, workspace.recipe)].append(
            {
                "check": finding.check,
                "severity": finding.severity,
                "title": TITLES[finding.check],
                "message": plain(finding.message),
                "fix": plain(finding.fix),
                "repair": finding._repair and plain(finding._repair.label),
            }
        )
    return found


def mended(workspace: Workspace, path: str, check: str) -> Recipe:
    """The recipe with a badge's fix applied."""
    for finding in _findings(workspace):
        if finding._repair and (_card_of(finding, workspace.recipe), finding.check) == (path, check):
            return workspace.recipe.rebuilt(finding._repair.apply)
    raise InputError("The recipe has changed, and this fix no longer applies.")


def _findings(workspace: Workspace) -> list[Finding]:
    recipe, sample, seed = workspace.recipe.bare(), workspace.sample(), workspace.seed
    partners = workspace.recipe.partners

    def checked() -> list[Finding]:
        if workspace.outcome().failure is not None:  # its card says so already
            return []
        try:
            facts = workspace.remember("facts", sample, lambda: facts_of(sample))
            found = quick_findings(recipe.pipeline(), facts, seed, partners)
            return [each for each in found if each.check != FAILS]
        except Exception:  # without its editor, the visitor could not get away from this recipe
            logging.getLogger("vizaug").exception("The live checks failed")
            return []

    return workspace.remember("badges", (recipe, sample, seed, partners), checked)


def _card_of(finding: Finding, recipe: Recipe) -> str:
    """A policy's operations have paths too, but no cards."""
    step = finding.step or ""
    return next((path for path in (step, *reversed(owners_of(step))) if path in recipe.paths), "")
