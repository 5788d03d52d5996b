"""Wall time against what a model's latency allows. Each job runs twice: to count its waves, and timed."""

import io
import json
import logging
import threading
import time
from contextlib import redirect_stderr, redirect_stdout
from functools import partial

from acon.report.terminal import print_table
from benchmarks.timing import CONCURRENCY, new_workspace, timed
from tests import scripted

LATENCY = 0.5
QUIET = 0.35


class Waves:
    """Holds every call until no more come, then answers all together.

    A job with no work of its own would take one latency for each such wave.
    """

    def __init__(self, respond):
        self._respond, self._changed, self._arrivals = respond, threading.Condition(), 0
        self.count = 0

    def __call__(self, request):
        with self._changed:
            self._arrivals += 1
            wave, arrival = self.count, self._arrivals
            self._changed.wait_for(lambda: self.count > wave, QUIET)
            if self.count == wave and self._arrivals == arrival:
                self.count += 1
                self._changed.notify_all()
            self._changed.wait_for(lambda: self.count > wave)
        return self._respond(request)


class Slow:
    def __init__(self, respond):
        self._respond, self.arrivals = respond, []

    def __call__(self, request):
        self.arrivals.append(time.perf_counter())
        time.sleep(LATENCY)
        return self._respond(request)


def row(name, server, respond, job):
    """The clock runs from the first call to the end, so start-up is left out and shutting down is not."""
    server.respond = waves = Waves(respond)
    job("waves")
    server.respond = slow = Slow(respond)
    job("timed")
    least, took = waves.count * LATENCY, time.perf_counter() - slow.arrivals[0]
    return name, len(slow.arrivals), waves.count, f"{least:.1f} s", f"{took:.1f} s", f"{took / least:.2f}"


def latency(root, server):
    rows, tasks = [], scripted.write_tasks(root / "tasks.jsonl", 64)
    # Accepting no pin makes optimize write new summaries, which is the slow way.
    respond = partial(scripted.respond, accept=False)
    for name, runs in (("64 logs", 64), ("640 logs", 640), ("64 live tasks", 0)):
        for copy in ("waves", "timed"):
            logs = new_workspace(root / name / copy, server, runs)
        source = [logs] if runs else ["--tasks", tasks, "--agent", "tests.scripted:agent"]
        for command in (["collect", *source], ["optimize"]):
            job = partial(_in_copy, root / name, command)
            rows.append(row(f"{command[0]}, {name}", server, respond, job))
    rows.append(row("dspy.GEPA, 128 examples", server, _answer_gepa, partial(_gepa, server)))
    server.respond = scripted.respond
    print_table(["Job", "Calls", "Waves", "Least", "Took", "Ratio"], rows)


def _in_copy(folder, command, copy):
    timed(folder / copy, *command)


def _answer_gepa(request):
    text = json.dumps(request["messages"])
    if "new_instruction" in text:
        return json.dumps({"new_instruction": f"Answer with {'great ' * text.count('great')}great care."})
    return f"<answer>{'yes' if 'care' in text else 'no'}</answer>"


def _gepa(server, _):
    import dspy

    logging.getLogger("dspy").setLevel(logging.ERROR)
    lm = dspy.LM("openai/m", api_base=server.url, api_key="none", model_type="chat", cache=False)
    examples = [dspy.Example(question=f"Question {n}").with_inputs("question") for n in range(128)]
    optimizer = dspy.GEPA(
        metric=lambda _gold, guess, *_, **__: 0.5 * (guess.answer == "yes"),
        max_metric_calls=200,
        reflection_lm=lm,
        num_threads=CONCURRENCY,
    )
    bars = io.StringIO()
    with dspy.context(lm=lm, adapter=dspy.XMLAdapter()), redirect_stdout(bars), redirect_stderr(bars):
        tuned = optimizer.compile(
            dspy.Predict("question -> answer"), trainset=examples[:64], valset=examples[64:]
        )
    assert "care" in tuned.signature.instructions
