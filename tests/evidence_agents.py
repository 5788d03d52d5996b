"""Agents for the shop in scripted.py that misbehave, each in one way."""

import time
import uuid

from tests import scripted


def restless(task, chat):
    """Never sends the same request twice, so it cannot be forked."""
    remark = {"role": "user", "content": f"I am courier {uuid.uuid4().int}."}
    return scripted.agent(
        task, lambda messages: chat([*messages[:2], remark, *messages[2:]] if messages[2:] else messages)
    )


def crashing(task, chat):
    if not (reward := scripted.agent(task, chat)):
        raise RuntimeError("no such shelf")
    return reward


def hanging(task, chat):
    if not (reward := scripted.agent(task, chat)):
        time.sleep(60)
    return reward
