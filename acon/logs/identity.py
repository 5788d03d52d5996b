"""What identifies a run: what its user asked, the task that its reruns share, and an id of its own."""

import re
from array import array
from collections.abc import Iterable, Iterator, Sequence

from acon.files import digest
from acon.logs.run import Run
from acon.trajectory.messages import SYSTEM_ROLES, Message, actions_of, observations, text_of
from acon.trajectory.records import Trajectory
from acon.trajectory.values import exact_values

ID_CHARS = 16
DISTINCTIVE_CHARS = 40
"""A shorter request, such as a greeting, may open many tasks."""
DETAIL_CHARS = 100
"""How much of a long request may differ between runs, as a date or a temporary folder does."""
PROMPT_CHARS = 2000
SAME_AGENT = 0.9
"""The least similarity of one agent's system prompts."""

# What Claude Code, Codex, Cline and OpenClaw send in the user's name: whole messages, and parts of one.
_HARNESS_MESSAGE = re.compile(
    r"\s*(?:# AGENTS\.md instructions|Caveat: The messages below|A new session was started"
    r"|Base directory for this skill:|\[Request interrupted by user[^\]]*\]\s*\Z|/[\w:-]+\s*\Z)"
)
_HARNESS_ELEMENT = re.compile(
    r"(?:^[ \t]*|(?<=>))<(environment_(?:context|details)|user_(?:instructions|shell_command)|system-reminder"
    r"|turn_aborted|skill|ide_\w+|(?:local-command|bash)-\w+|\w+[-_]notification)>.*?(?:</\1>\s*|\Z)",
    re.DOTALL | re.MULTILINE,
)
_COMMAND_PART = re.compile(r"<command-(name|args)>([^<]*(?:<(?!/?command-)[^<]*)*)")


def user_requests(messages: Sequence[Message]) -> list[str]:
    """What the user asked: no tool results, and nothing that the harness sent in the user's name."""
    return [text for _, text in _requests(messages)]


def task_of(run: Run) -> str:
    """The log's task id, or else a digest of what the user first asked for."""
    if run.task:
        return run.task
    if len(text := _opening_request(run.messages)) >= DISTINCTIVE_CHARS:
        return digest(text, 12)
    return digest([text, [m["content"] for m in run.messages[:1] if m["role"] == "system"]], 12)


def same_request(first: Trajectory, second: Trajectory) -> bool:
    """Whether two runs are attempts at one task, so that they may be compared.

    A task id is not enough, since benchmarks number their tasks alike. The runs must also open with the same
    request, or be one agent's runs for a user who words it differently and names no other ids.
    """
    from rapidfuzz.distance import Indel

    if first.task != second.task:
        return False
    runs = (first.messages, second.messages)
    opening, other = map(_opening_request, runs)
    allowed = min(len(opening) // 5, DETAIL_CHARS)
    if Indel.distance(opening, other, score_cutoff=allowed) <= allowed:
        return True
    if not Indel.normalized_similarity(*map(_system_prompt, runs), score_cutoff=SAME_AGENT):
        return False
    requests = [user_requests(messages) for messages in runs]
    ours, theirs = ({value for _, value in exact_values("\n".join(texts))} for texts in requests)
    if min(map(len, requests)) > 1:
        # A simulated user gives only the details that the agent asks for.
        return bool(ours & theirs) or not (ours and theirs)
    return bool(ours) and ours == theirs


class TaskNames:
    """Keeps apart the tasks of different agents that happen to have one id, as benchmarks do."""

    def __init__(self, stored: Iterable[Trajectory]) -> None:
        self._openings = {run.task: _opening(run) for run in stored}
        self.stored = set(self._openings)
        """The tasks that the workspace had before."""

    def rename(self, run: Trajectory) -> Trajectory:
        """Give the run the task `ID~2`, `ID~3` and so on, if its request and its agent both differ."""
        from rapidfuzz.distance import Indel

        (prompt, request), name, number = _opening(run), run.task, 1
        while True:
            their_prompt, their_request = self._openings.setdefault(name, (prompt, request))
            if request == their_request or Indel.normalized_similarity(prompt, their_prompt) >= SAME_AGENT:
                return run if number == 1 else run.model_copy(update={"task": name})
            number += 1
            name = f"{run.task}~{number}"


def _opening(run: Trajectory) -> tuple[str, str]:
    return _system_prompt(run.messages)[:PROMPT_CHARS], digest(_opening_request(run.messages), 12)


def _requests(messages: Sequence[Message]) -> Iterator[tuple[int, str]]:
    """The position and text of each of the user's own messages."""
    results = {result.position for result in observations(messages)}
    in_command = False
    for position, message in enumerate(messages):
        if message.get("role") != "user" or position in results:
            in_command = False
            continue
        text, removed = _HARNESS_ELEMENT.subn("", text_of(message))
        if text.lstrip().startswith("<command-"):
            # A slash command is followed by its output, or by the prompt that it expands to.
            following = "".join(map(text_of, messages[position + 1 : position + 2]))
            in_command = not following.startswith("<local-command-")
            parts = dict(_COMMAND_PART.findall(text))
            if in_command and parts.get("args", "").strip():
                yield position, f"{parts.get('name', '')} {parts['args']}".strip()
        elif text.strip() and not in_command and not _HARNESS_MESSAGE.match(text):
            yield position, text.strip() if removed else text


def _opening_request(messages: Sequence[Message]) -> str:
    """The first request, or else all that was sent before the agent acted.

    A short request is joined with those that follow before the agent acts.
    """
    acts_at = next((i for i, message in enumerate(messages) if actions_of(message)), len(messages))
    text = ""
    for position, request in _requests(messages):
        if len(text) >= DISTINCTIVE_CHARS or (text and position > acts_at):
            break
        text += request
    return text or "".join(text_of(message) for message in messages[:acts_at] if message["role"] == "user")


def _system_prompt(messages: Sequence[Message]) -> str:
    return "".join(text_of(message) for message in messages[:1] if message["role"] in SYSTEM_ROLES)


class Ids:
    """Assigns trajectory ids, and tells a copy of a run from another trial that began the same way."""

    def __init__(self) -> None:
        self._seen: dict[str, tuple[int, array[int]]] = {}

    def assign(self, run: Run, file_number: int) -> str | None:
        """The run's id, or None if an earlier file held the whole run."""
        marks = array("q", (hash((m["content"], *_calls(m))) for m in run.messages))
        names = [run.name, run.alias, run.task or run.alias, run.trial, run.compressed, bool(run.tools)]
        found = run.id or digest([names, _identifying_part(run)], ID_CHARS)
        while found in self._seen:
            earlier_file, earlier = self._seen[found]
            shared = min(len(marks), len(earlier))
            parts_at = next((i for i in range(shared) if marks[i] != earlier[i]), shared)
            if run.id or (parts_at == shared and earlier_file != file_number):
                if len(marks) <= len(earlier):
                    self._seen[found] = (file_number, earlier)
                    return None
                break
            fork = run.messages[parts_at : parts_at + 1] if parts_at < shared else []
            found = digest([found, fork], ID_CHARS)
        self._seen[found] = (file_number, marks)
        return found


def _identifying_part(run: Run) -> object:
    """All of a run with a reward, since it is over. Of any other, the start, which stays as it grows."""
    if run.reward is not None and not run.name:
        return [run.reward, run.messages]
    roles = [message["role"] for message in run.messages]
    asked = roles.index("user") if "user" in roles else 0
    # A reply may still be half written, so it counts only where nothing else names the run.
    if run.name or "assistant" not in roles[asked:]:
        return run.messages[: asked + 1]
    return run.messages[: roles.index("assistant", asked) + 1]


def _calls(message: Message) -> list[str]:
    return [call["id"] + call["function"]["arguments"] for call in message.get("tool_calls", ())]
