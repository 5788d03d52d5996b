"""Our optimizer beside ACON, ACE, PAIR, Dynamic Cheatsheet and GEPA, and beside doing nothing.

  python -m benchmarks.peers simulation
  python -m benchmarks.peers live --work DIR --minutes 5
  python -m benchmarks.peers logs --corpora DIR --work DIR --minutes 5

The first is a simulation, with a scripted model. The others call a real one.
"""

import argparse
import json
import math
import re
import sys
import tempfile
from dataclasses import asdict, fields, replace
from pathlib import Path
from time import monotonic
from typing import Any

from acon.errors import AconError
from acon.files import FORMAT, digest, read_text, write_text
from benchmarks.peers import report
from benchmarks.peers.contest import BASELINES, Curves, Point, contest
from benchmarks.peers.entrants import ENTRANTS
from benchmarks.peers.settings import SETTINGS, Size

UNFINISHED = 75


class OutOfTimeError(AconError):
    pass


def arguments(given: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("setting", choices=SETTINGS, nargs="?", default="simulation")
    for name in ("--seeds", "--tasks", "--test-tasks", "--tokens", "--passes"):
        parser.add_argument(name, type=int, metavar="N")
    parser.add_argument("--first-seed", type=int, default=0, metavar="N")
    parser.add_argument("--model")
    parser.add_argument("--api-base", metavar="URL")
    parser.add_argument("--corpora", type=Path, metavar="DIR", help="holds tau-bench/retail.json")
    parser.add_argument(
        "--work", type=Path, metavar="DIR", help="keeps replies and finished seeds, to go on from"
    )
    parser.add_argument(
        "--minutes", type=float, default=math.inf, help=f"then stop, with status {UNFINISHED}"
    )
    parser.add_argument(
        "--doc", type=Path, metavar="FILE", help="put the table in this page, and the plot by it"
    )
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args(given)
    if options.setting == "logs" and not options.corpora:
        parser.error("the logs setting needs --corpora")
    if options.minutes < math.inf and not options.work:
        parser.error("--minutes needs --work")
    return options


def one_seed(setting: str, size: Size, seed: int, work: Path, deadline: float) -> Curves:
    def check_time() -> None:
        if monotonic() > deadline:
            raise OutOfTimeError("The time is up. Run the same command again to go on.")

    path = work / f"{setting}-{seed}-{digest(str(asdict(replace(size, seeds=0))), 8)}.json"
    if not path.exists():
        check_time()
        problems = SETTINGS[setting].problems(size, seed)
        if setting != "simulation":
            kept: dict[str, Any] = {"journal": work / "journal.sqlite", "before_call": check_time}
            problems = problems._replace(
                learn=replace(problems.learn, **kept), test=replace(problems.test, **kept)
            )
        names = [
            name for name, entrant in ENTRANTS.items() if problems.learn.agent or not entrant.needs_agent
        ]
        write_text(
            path, json.dumps({"format": FORMAT, "curves": contest(problems, size, [*names, *BASELINES])})
        )
        print(f"Finished seed {seed}.", file=sys.stderr)
    return {
        name: [Point(*point) for point in curve]
        for name, curve in json.loads(read_text(path))["curves"].items()
    }


def publish(doc: Path, setting: str, text: str) -> None:
    section = re.compile(rf"(<!-- {setting} -->\n).*?(<!-- end -->)", re.DOTALL)
    text += f"\n\n![Score and peak tokens against tokens spent](peers-{setting}.svg)\n"
    page, found = section.subn(lambda match: match[1] + text + match[2], read_text(doc))
    if not found:
        raise AconError(
            f"{doc} has no place for the table. Add the lines <!-- {setting} --> and <!-- end -->."
        )
    write_text(doc, page)


def main(given: list[str] | None = None) -> int:
    options = arguments(given)
    setting, deadline = SETTINGS[options.setting], monotonic() + 60 * options.minutes
    size = replace(setting.size, **{f.name: value for f in fields(Size) if (value := vars(options)[f.name])})
    try:
        with tempfile.TemporaryDirectory() as scratch:
            (work := options.work or Path(scratch)).mkdir(parents=True, exist_ok=True)
            numbers = range(options.first_seed, options.first_seed + size.seeds)
            seeds = [one_seed(options.setting, size, seed, work, deadline) for seed in numbers]
        summary = report.summarize(seeds, size.tokens)
        text = report.table(summary, setting.measure, size.test_tasks)
        print(
            json.dumps({"setting": options.setting, "model": size.model, **summary}) if options.json else text
        )
        if options.doc:
            publish(options.doc, options.setting, text)
            title = f"Model: {size.model}. Tasks: {size.tasks}. Seeds: {size.seeds}."
            report.plot(
                summary, title, setting.measure, options.doc.with_name(f"peers-{options.setting}.svg")
            )
    except AconError as error:
        print(error, file=sys.stderr)
        return UNFINISHED if isinstance(error, OutOfTimeError) else 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
