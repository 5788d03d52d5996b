"""Why a search cannot start, and what the user can do about it."""

from acon.optimize.lab import Lab
from acon.optimize.methods import SHORTENING
from acon.playbook.versions import Version

NO_SHORTENING = "The {method} method has no step that shortens. Use {others}."
WEAK_EVIDENCE = (
    "Shortening needs replay or live evidence, since retention cannot see lost intent. "
    "Set [models] agent in acon.toml, or run `acon collect --tasks`."
)
NO_TRAINING = "There is no training task. Run `acon collect` on more runs."
NOTHING_TO_SHORTEN = "No training run passes the context budget, so there is nothing to shorten."
ALL_HELD_OUT = "All the pairs are on held-out tasks, which are never learned from. Collect more tasks."
NONE_LEFT = "No pairs are left. Run `acon collect` to see what {version} still loses."
NO_PAIRS = (
    "There are no pairs to learn from. Run `acon collect` on more or longer runs, or lower context_budget "
    "in acon.toml so that they are compressed. If compression loses nothing, try `acon optimize --shorten`."
)


def obstacle(lab: Lab, method: str, parent: Version, has_pairs: bool) -> str | None:
    level, has_training = lab.decider.evidence.level, bool(lab.decider.training)
    if lab.shorten and method not in SHORTENING:
        return NO_SHORTENING.format(method=method, others=" or ".join(SHORTENING))
    if lab.shorten and level == "retention":
        return WEAK_EVIDENCE
    if method != "delta":
        # The published methods find their own evidence.
        return None if has_training else NO_TRAINING
    if lab.shorten:
        return None if lab.cases else NOTHING_TO_SHORTEN
    if lab.pairs or (level == "live" and has_training):
        return None
    if has_pairs:
        return ALL_HELD_OUT
    return NONE_LEFT.format(version=parent.name) if parent.feedback else NO_PAIRS
