"""Short runs of the fault benchmark."""

import random

from benchmarks.faults import CONCURRENCY, failing, killed_job, whole_job
from tests import scripted


def test_kills_and_a_failing_provider_change_no_result(tmp_path, server):
    server.respond = scripted.respond
    clean, calls = whole_job(tmp_path, server, "clean", "logs")
    assert clean[0][0]["version"] == "v2"

    result, kills, paid_again = killed_job(tmp_path, server, "killed", "logs", calls, 1, random.Random(0))
    assert result == clean
    assert kills > 0
    assert paid_again <= kills * CONCURRENCY

    server.respond, counts = failing(0.2, 1)
    assert whole_job(tmp_path, server, "failing", "logs")[0] == clean
    assert len(counts) > 3
