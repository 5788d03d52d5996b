"""The table, the targets and the plot, from the curves of every seed."""

import math
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from acon.optimize.statistics import interval
from benchmarks.peers.contest import FULL, Curves, Point
from benchmarks.peers.entrants import ENTRANTS, OURS, OURS_WITH_PINS

GRID = 100
PEERS = [name for name in ENTRANTS if name not in (OURS, OURS_WITH_PINS)]


def summarize(seeds: Sequence[Curves], budget: int) -> dict[str, Any]:
    rows = {name: _row([curves[name] for curves in seeds], budget) for name in seeds[0]}
    return {"seeds": len(seeds), "budget": budget, "rows": rows, "targets": _targets(rows, budget)}


def _row(curves: list[list[Point]], budget: int) -> dict[str, Any]:
    last, first = [curve[-1] for curve in curves], [curve[min(1, len(curve) - 1)] for curve in curves]
    # With one seed, all that can be shown is how far the test tasks disagree.
    scores = [_score(point) for point in last] if len(last) > 1 else last[0].scores
    is_exact = len(last) > 1 and len(set(scores)) == 1
    low, high = (scores[0], scores[0]) if is_exact else interval(scores, 0.025)
    spends = [budget * n / GRID for n in range(GRID)] + [math.inf]
    return {
        "score": fmean(map(_score, last)),
        "low": max(low, 0),
        "high": high,
        "scored": fmean(len(point.scores) for point in last),
        "peak": fmean(point.peak for point in last),
        "tokens": fmean(point.tokens for point in last),
        "gate_tokens": fmean(point.gate_tokens for point in last),
        "first_score": fmean(map(_score, first)),
        "first_tokens": fmean(point.tokens for point in first),
        "curve": [fmean(_score(_at(curve, spend, 0)) for curve in curves) for spend in spends],
        "curve_without_gate": [fmean(_score(_at(curve, spend, 1)) for curve in curves) for spend in spends],
        "peaks": [fmean(_at(curve, spend, 0).peak for curve in curves) for spend in spends],
    }


def _score(point: Point) -> float:
    return fmean(point.scores or [0])


def _at(curve: list[Point], spend: float, gate_refund: int) -> Point:
    return [point for point in curve if point.tokens - gate_refund * point.gate_tokens <= spend][-1]


def _targets(rows: dict[str, Any], budget: int) -> dict[str, Any]:
    peers = [name for name in PEERS if name in rows]
    if not peers or not {OURS, OURS_WITH_PINS, FULL} <= rows.keys():
        return {}
    best = max(peers, key=lambda name: (rows[name]["score"], -rows[name]["tokens"]))
    peer, pinned, full = rows[best], rows[OURS_WITH_PINS], rows[FULL]

    def reached(curve: list[float]) -> float | None:
        return next(
            (budget * n / GRID for n, score in enumerate(curve) if score >= peer["score"] - 1e-9), None
        )

    return {
        "best_peer": best,
        "peer_tokens": peer["tokens"],
        "our_tokens_to_match": reached(rows[OURS]["curve"]),
        "our_tokens_to_match_without_gate": reached(rows[OURS]["curve_without_gate"]),
        "peer_gap": full["score"] - peer["score"],
        "our_gap_with_pins": full["score"] - pinned["score"],
        "peak_saving_with_pins": 1 - pinned["peak"] / full["peak"],
    }


def table(summary: dict[str, Any], measure: str, test_tasks: int) -> str:
    lines = [
        f"| Method | {measure}, % (95% interval) | Peak tokens | Tokens spent "
        "| Of those, the gate | First pass |",
        "|---|---|---|---|---|---|",
    ]
    for name, row in summary["rows"].items():
        score = f"{100 * row['score']:.1f} ({100 * row['low']:.1f} to {100 * row['high']:.1f})"
        score += f", {row['scored']:g} of {test_tasks} tasks scored" * (row["scored"] < test_tasks)
        is_passes = name in ENTRANTS and name != "GEPA"
        first = f"{100 * row['first_score']:.1f} on {_k(row['first_tokens'])}" if is_passes else ""
        cells = [name, score, f"{row['peak']:,.0f}", _k(row["tokens"]), _k(row["gate_tokens"]), first]
        lines.append(f"| {' | '.join(cells)} |")
    if target := summary["targets"]:
        paid, free = (target[f"our_tokens_to_match{gate}"] for gate in ("", "_without_gate"))
        match = "does not reach its score" if paid is None else f"reaches its score on {_k(paid) or 0} tokens"
        match += f" ({_k(free)} without the gate's)" if free else ""
        lines += [
            "",
            f"The best peer is {target['best_peer']}, on {_k(target['peer_tokens'])} tokens.",
            f"With guidelines alone, ours {match}.",
            f"Against full context, ours with pins is at {-100 * target['our_gap_with_pins']:+.1f} points "
            f"with a peak {target['peak_saving_with_pins']:.0%} lower, "
            f"and the peer at {-100 * target['peer_gap']:+.1f}.",
        ]
    return "\n".join(lines)


def _k(tokens: float) -> str:
    return f"{tokens / 1000:,.0f}k" if tokens else ""


def plot(summary: dict[str, Any], title: str, measure: str, path: Path) -> None:
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.2), layout="constrained")
    scores, peaks = figure.subplots(1, 2, width_ratios=(2, 1))
    spends = [summary["budget"] * n / GRID / 1000 for n in range(GRID + 1)]
    for number, (name, row) in enumerate(summary["rows"].items()):
        width = 2.6 if name in (OURS, OURS_WITH_PINS) else 1.3
        style = {"color": "black" if name == FULL else f"C{number}", "linewidth": width}
        style["linestyle"] = "-" if name in ENTRANTS else ":"
        scores.plot(spends, [100 * score for score in row["curve"]], label=name, **style)
        peaks.plot(spends, row["peaks"], **style)
    for axes, label in ((scores, f"{measure} on test tasks, %"), (peaks, "Peak tokens")):
        axes.set(xlabel="Thousands of tokens spent", ylabel=label, ylim=(-0.02 * axes.get_ylim()[1], None))
        axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(title)
    figure.legend(loc="outside right center", frameon=False)
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "acon"}):
        figure.savefig(path, metadata={"Date": None})
