"""The audit's cheap checks, as badges on the steps' cards."""

import logging
from collections import defaultdict
from typing import Any

from vizaug.auditing.findings import CHECK_TITLES, FAILURE_CHECK, Finding
from vizaug.auditing.quick_checks import make_sample_stats, quick_findings
from vizaug.core.errors import InputError
from vizaug.ui.recipe import Recipe, parent_paths
from vizaug.ui.text import quote_backticks
from vizaug.ui.workspace import Workspace


def step_badges(workspace: Workspace) -> dict[str, list[dict[str, Any]]]:
    """By the guilty step's path. Under "" are those that no one step is to blame for."""
    found = defaultdict(list)
    for finding in _findings(workspace):
        found[_card_of(finding, workspace.playground.recipe)].append(
            {
                "check": finding.check,
                "severity": finding.severity,
                "title": CHECK_TITLES[finding.check],
                "message": quote_backticks(finding.message),
                "fix": quote_backticks(finding.fix),
                "repair": finding._auto_fix and quote_backticks(finding._auto_fix.label),
            }
        )
    return found


def apply_badge_fix(workspace: Workspace, path: str, check: str) -> Recipe:
    """The recipe with a badge's fix applied."""
    for finding in _findings(workspace):
        if finding._auto_fix and (_card_of(finding, workspace.playground.recipe), finding.check) == (
            path,
            check,
        ):
            return workspace.playground.recipe.map_pipeline(finding._auto_fix.apply)
    raise InputError("The recipe has changed, and this fix no longer applies.")


def _findings(workspace: Workspace) -> list[Finding]:
    recipe, sample, seed = (
        workspace.playground.recipe.without_history(),
        workspace.sample(),
        workspace.playground.seed,
    )
    partners = workspace.playground.recipe.partners

    def checked() -> list[Finding]:
        if workspace.run_result().failure is not None:  # its card says so already
            return []
        try:
            facts = workspace.cached("facts", sample, lambda: make_sample_stats(sample))
            found = quick_findings(recipe.pipeline(), facts, seed, partners)
            return [each for each in found if each.check != FAILURE_CHECK]
        except Exception:  # without its editor, the visitor could not get away from this recipe
            logging.getLogger("vizaug").exception("The live checks failed")
            return []

    return workspace.cached("badges", (recipe, sample, seed, partners), checked)


def _card_of(finding: Finding, recipe: Recipe) -> str:
    """A policy's operations have paths too, but no cards."""
    step = finding.step or ""
    return next((path for path in (step, *reversed(parent_paths(step))) if path in recipe.paths), "")
