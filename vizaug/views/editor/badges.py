"""The audit's quick checks, shown as badges on the steps' cards."""

import logging
from collections import defaultdict
from typing import Any

from vizaug.auditing.findings import CHECK_TITLES, FAILURE_CHECK, Finding
from vizaug.auditing.quick_checks import quick_findings
from vizaug.auditing.sample_stats import SampleStats
from vizaug.views.recipe import Recipe
from vizaug.views.text import quote_backticks
from vizaug.views.workspace import Workspace


def step_badges(workspace: Workspace) -> dict[str, list[dict[str, Any]]]:
    """The badges by the path of the step at fault, or under "" if no single step is."""
    badges, recipe = defaultdict(list), workspace.playground.recipe

    def worded(text: str) -> str:
        return recipe.with_titles(quote_backticks(text))

    for finding in _findings(workspace):
        badges[recipe.nearest_step(finding.step or "")].append(
            {
                "check": finding.check,
                "severity": finding.severity,
                "title": CHECK_TITLES[finding.check],
                "message": worded(finding.message),
                "fix": worded(finding.fix),
                "repair": finding._auto_fix and worded(finding._auto_fix.label),
            }
        )
    return badges


def apply_badge_fix(workspace: Workspace, path: str, check: str) -> Recipe:
    """The recipe with a badge's fix applied, or unchanged if the finding has gone, as on a double click."""
    recipe = workspace.playground.recipe
    for finding in _findings(workspace):
        if finding._auto_fix and (recipe.nearest_step(finding.step or ""), finding.check) == (path, check):
            return recipe.map_pipeline(finding._auto_fix.apply)
    return recipe


def _findings(workspace: Workspace) -> list[Finding]:
    state, sample = workspace.playground, workspace.sample()
    recipe, seed, partners = state.recipe.without_history(), state.seed, state.recipe.partners

    def run_checks() -> list[Finding]:
        if workspace.run_result().failure is not None:  # its card says so already
            return []
        try:
            stats = workspace.cached("sample stats", sample, lambda: SampleStats(sample))
            findings = quick_findings(recipe.pipeline(), stats, seed, partners)
            return [finding for finding in findings if finding.check != FAILURE_CHECK]
        except Exception:  # the editor must still show, or the user could not change the recipe
            logging.getLogger("vizaug").exception("The live checks failed")
            return []

    return workspace.cached("badges", (recipe, sample, seed, partners), run_checks)
