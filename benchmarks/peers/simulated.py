"""One simulated model for every role of every method. It has the text of a request and nothing else."""

import json
import random
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from acon.models.reply import Reply, Request
from acon.trajectory.messages import Message, render, tool_call
from benchmarks.peers.world import LOGS, SYSTEM, TOOLS, made_up_word

SLIP = 0.35
"""The share of runs in which the agent gets a fact wrong, whatever its context holds."""
KEPT = {"keep": 0.99, "": 0.85, "drop": 0.4}
"""The chance that one summary keeps a fact, by what the guideline says of it."""
HABIT = 0.7
"""How often that chance is decided by the job, and so goes the same way on a rerun."""
OF_A_LOSS = {"keep": 0.6, "": 0.25, "drop": 0.15}
OF_A_SLIP = {"": 0.7, "drop": 0.3}
"""The lesson drawn from a fact that was seen to be lost, and from a mistake with no cause to be seen."""
ACTED_ON = 0.8
"""The chance that a writer takes up a lesson or an offer."""
SURVIVES = 0.95
"""The chance that an old line outlasts a rewrite."""
LESSONS = {
    "keep": "Always carry over the exact {kind} that {tool} gave.",
    "drop": "Leave out the {kind}, since {tool} can be asked again.",
    "": "Write clearly about what {tool} is for.",
}

KINDS = "|".join(TOOLS)
SOURCE = re.compile(
    rf'"job": ?"(\w+)", ?"({KINDS})": ?"(\w+)", ?"note"|For (\w+), [^.]*?({KINDS})[^.]* is (\d+)'
)
NOTES = re.compile(r"Notes on (\w+): ([^.]*)\.")
PINNED = re.compile(rf"({KINDS})=(\w+)")
SHIP = re.compile(r"ship\((\{.*?\})\)")
FIELD = re.compile(r"\[\[ ## (\w+) ## \]\]\n(.*?)(?=\[\[ ## |\Z)", re.DOTALL)
SAID = {
    text.format(kind=k, tool=t): (k, stance) for stance, text in LESSONS.items() for k, t in TOOLS.items()
}
SAYING = {meaning: text for text, meaning in SAID.items()}


class Simulated:
    def __init__(self, seed: int, slip: float = SLIP) -> None:
        self._rng = random.Random(seed)
        self._slip = slip

    def __call__(self, request: Request) -> Reply:
        first, last = (render(request["messages"][end]) for end in (0, -1))
        if first == SYSTEM:
            return Reply(self._act("\n".join(map(render, request["messages"]))))
        text = self._summarize(last) if last.startswith("<transcript>") else self._think(first, last)
        return Reply({"role": "assistant", "content": text})

    def _act(self, context: str) -> Message:
        job, asked = re.findall(r"Ship job (\w+), giving its (.*)\.", context)[0]
        page = max(map(int, re.findall(r"Log (\d) of", context)), default=0)
        calls: list[tuple[str, dict[str, Any]]] = [("read_log", {"page": page + 1})]
        if not page and not SOURCE.search(context):
            calls = [(tool, {"job": job}) for tool in TOOLS.values()]
        elif page == LOGS:
            known = _known(context, job) | dict(PINNED.findall(context))
            given = {kind: known.get(kind, "unknown") for kind in asked.split(" and ")}
            if self._rng.random() < self._slip:
                given[self._rng.choice(list(given))] = "unknown"
            calls = [("ship", {"job": job, **given})]
        made = [tool_call(f"c{number}", *call) for number, call in enumerate(calls)]
        return {"role": "assistant", "content": None, "tool_calls": made}

    def _summarize(self, request: str) -> str:
        transcript, _, guideline = request.partition("</transcript>")
        job, pages = re.findall(r"Ship job (\w+)", transcript)[0], re.findall(r"Log \d", transcript)
        kept = []
        for kind, value in _known(transcript, job).items():
            lines = re.findall(rf"^.*\b{kind}\b.*", guideline, re.MULTILINE)
            chances = {KEPT["drop" if "Leave out" in line else "keep"] for line in lines} or {KEPT[""]}
            luck = random.Random(f"{job} {kind} {pages}") if self._rng.random() < HABIT else self._rng
            if luck.random() < sum(chances) / len(chances):
                kept.append(f"{kind} {value}")
            elif kind == "quantity":
                kept.append(f"{kind} {int(value) % 50 + 50}")
        # Real summaries are never worded twice alike, so the journal must not find these equal.
        return f"Notes on {job}: {'; '.join(kept) or 'none'}. The {made_up_word(self._rng)} logs were dull."

    def _think(self, system: str, request: str) -> str:
        """Answers each output field by its name. With no fields, it writes a guideline in a fenced block."""
        fields = dict(FIELD.findall(request))
        current = fields.pop("playbook", "") if fields else request.split("```")[1]
        offers, _ = fields.pop("offers", ""), fields.pop("rejected", "")
        read = "\n".join(fields.values()) if fields else request.replace(current, "")
        lessons = [text for text in SAID for _ in range(read.count(text))] or self._reflect(read)
        if not fields:
            return f"```\n{self._rewrite(current, lessons)}\n```"
        answers: dict[str, Callable[[], object]] = {
            "lesson": lambda: Counter(lessons).most_common(1)[0][0] if lessons else "",
            "lessons": lambda: list(dict.fromkeys(lessons)),
            "bullets": lambda: self._taken_up(current, lessons),
            "guideline": lambda: self._rewrite(current, lessons),
            "edits": lambda: [_edit(current, read, text) for text in self._taken_up(current, lessons)],
            "accept": lambda: [int(n) for n in re.findall(r"^(\d+)\. ", offers, re.M) if self._acts()],
        }
        outputs = re.findall(r"^\d+\. `(\w+)`", system.partition("Your output fields")[2], re.MULTILINE)
        return json.dumps({name: answers.get(name, lambda: "I compared the runs.")() for name in outputs})

    def _reflect(self, text: str) -> list[str]:
        """A loss shows only where the text has the fact, a summary without it, and a call that takes it."""
        lessons, shipped, notes = [], defaultdict(list), defaultdict(list)
        for call in map(json.loads, (found for found in SHIP.findall(text) if "…" not in found)):
            shipped[call.pop("job")].append(call)
        for job, said in NOTES.findall(text):
            notes[job].append(said)
        for job, calls in shipped.items():
            facts = _sources(text, job)
            pinned = set(PINNED.findall(text))
            lost = [
                kind
                for kind, value in facts.items()
                if kind in calls[0] and (kind, value) not in pinned
                if any(f"{kind} {value}" not in said for said in notes[job])
            ]
            wrong = [
                kind for call in calls for kind, value in call.items() if value != facts.get(kind, value)
            ]
            wrong += [kind for call in calls for kind, value in call.items() if value == "unknown"]
            odds = OF_A_LOSS if lost else OF_A_SLIP
            for kind in lost or wrong[:1]:
                lessons.append(SAYING[kind, self._rng.choices(list(odds), list(odds.values()))[0]])
        self._rng.shuffle(lessons)
        return lessons

    def _taken_up(self, current: str, lessons: list[str]) -> list[str]:
        """Where lessons contradict each other, the one given most often."""
        chosen: dict[tuple[str, bool], str] = {}
        for text, _ in Counter(self._rng.sample(lessons, len(lessons))).most_common():
            chosen.setdefault((SAID[text][0], bool(SAID[text][1])), text)
        return [text for text in chosen.values() if text not in current and self._acts()]

    def _rewrite(self, current: str, lessons: list[str]) -> str:
        new = self._taken_up(current, lessons)
        contrary = [_contrary(text) for text in new]
        kept = [
            line
            for line in current.strip().split("\n")
            if not line.startswith("- ") or (self._rng.random() < SURVIVES and line[2:] not in contrary)
        ]
        heading = [] if "## Lessons" in kept or not new else ["", "## Lessons", ""]
        return "\n".join([*kept, *heading, *(f"- {text}" for text in new)])

    def _acts(self) -> bool:
        return self._rng.random() < ACTED_ON


def _sources(text: str, job: str) -> dict[str, str]:
    found = ([part for part in groups if part] for groups in SOURCE.findall(text))
    return {kind: value for of_job, kind, value in found if of_job == job}


def _known(text: str, job: str) -> dict[str, str]:
    noted = (re.findall(rf"({KINDS}) (\w+)", said) for _, said in NOTES.findall(text))
    return {kind: value for facts in noted for kind, value in facts} | _sources(text, job)


def _contrary(lesson: str) -> str | None:
    kind, stance = SAID[lesson]
    return SAYING[kind, "drop" if stance == "keep" else "keep"] if stance else None


def _edit(current: str, feedback: str, lesson: str) -> dict[str, Any]:
    numbers = [int(number) for number in re.findall(rf"^(\d+)\. {re.escape(lesson)}", feedback, re.MULTILINE)]
    ids = re.findall(rf"\[([\w-]+)\] {re.escape(_contrary(lesson) or '?')}", current)
    return {"feedback": numbers, "op": "update" if ids else "add", "ids": ids[:1], "text": lesson}
