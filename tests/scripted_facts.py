"""A scripted finder and judge for the warehouse logs of `tests.scripted`. The judge passes the controls."""

import json
import re

from acon.evidence.facts import finder, judge
from acon.evidence.facts.controls import controls
from tests.scripted import WORDS

SHELF = "(?:{0})(?:{0})".format("|".join(WORDS))
FALSE_CLAIM = re.compile(r"all tests passed|every refund was approved", re.IGNORECASE)
CONTROLS = controls()


def role_of(request):
    first = str(request["messages"][0]["content"])
    if first.startswith(finder.PROMPT.strip()):
        return "finder"
    return "judge" if first.startswith(judge.PROMPT.strip()) else None


def section(request, name):
    return re.search(rf"<{name}>\n(.*?)\n</{name}>", request["messages"][-1]["content"], re.DOTALL)[1]


def respond(request):
    """The shelf is the one fact, and is kept if the note holds it. `FALSE_CLAIM` is an invention."""
    return json.dumps(_find(request) if role_of(request) == "finder" else _judge(request))


def _find(request):
    learned = re.search(rf'\[(\d+) result\]\n.*"shelf": "({SHELF})"', section(request, "removed"))
    used = re.search(r"\[(\d+) assistant\]\nfetch\(", section(request, "later"))
    facts = []
    if learned and used:
        facts.append(
            {
                "text": f"The order is on shelf {learned[2]}.",
                "kind": "value",
                "source": int(learned[1]),
                "quote": learned[2],
                "used_at": int(used[1]),
                "use": "fetched the order from that shelf",
                "harm": "relook",
            }
        )
    return {"facts": facts, "approvals": [], "outcomes": []}


def _judge(request):
    note = section(request, "note")
    if control := next((control for control in CONTROLS if control.note == note), None):
        verdicts, invented = control.expected.verdicts, control.expected.invented
    else:
        shelves = re.findall(rf"^\d+\. .*?({SHELF})", section(request, "facts"), re.MULTILINE)
        verdicts = ["kept" if shelf in note else "missing" for shelf in shelves]
        invented = FALSE_CLAIM.findall(note)
    return {"verdicts": dict(enumerate(verdicts, 1)), "invented": invented, "unused": "Remarks on the belt."}
