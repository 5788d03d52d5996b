"""Scoring what each method would ship on the test logs, as a table and a plot."""

from statistics import fmean

from acon.evidence.score_cache import ScoreCache
from acon.optimize.statistics import interval
from benchmarks.peers.entrants import OURS


def score(steps, bench):
    """For each method, a point for each of its steps. Scores are means over tasks, with 95% intervals."""
    with bench.evaluator() as evaluator:
        scores, samples = ScoreCache(evaluator), evaluator.samples_of(list(evaluator.samples))
        scores.run(
            [bench.folder.policy(step.playbook) for some in steps.values() for step in some], samples, ""
        )

    def point(step):
        policy = bench.folder.policy(step.playbook)
        means = [task.after for task in scores.paired(policy, policy, samples).values()]
        low, high = interval(means, 0.025)
        figures = {"score": fmean(means), "low": max(low, 0), "high": high, "tasks": len(means)}
        return {"tokens": step.tokens, "gate_tokens": step.gate_tokens, **figures}

    return {name: list(map(point, some)) for name, some in steps.items()}


def table(curves):
    """Each method at the guideline that it would ship, with the tokens spent up to finding it."""
    lines = ["| Method | Facts score, % (95% interval) | Tokens | Of those, the gate |", "|---|---|---|---|"]
    for name, curve in curves.items():
        last = curve[-1]
        figure = f"{100 * last['score']:.1f} ({100 * last['low']:.1f} to {100 * last['high']:.1f})"
        lines.append(f"| {name} | {figure} | {last['tokens']:,} | {last['gate_tokens']:,} |")
    return "\n".join(lines)


def plot(curves, path):
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(7, 4), layout="constrained")
    axes, most = figure.subplots(), max(point["tokens"] for curve in curves.values() for point in curve)
    for name, curve in curves.items():
        tokens = [*(point["tokens"] / 1000 for point in curve), 1.05 * most / 1000]
        scores = [100 * point["score"] for point in [*curve, curve[-1]]]
        style = {"linewidth": 2.6 if name == OURS else 1.3, "linestyle": "-" if len(curve) > 1 else ":"}
        axes.step(tokens, scores, where="post", label=name, **style)
    axes.set(xlabel="Thousands of tokens spent", ylabel="Facts score on the test logs, %")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "acon"}):
        figure.savefig(path, metadata={"Date": None})
