"""The tutorial's own commands and code, on sample logs and a scripted model."""

import re
import shlex
from pathlib import Path
from string import Template

from tests import scripted

PAGE = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text(encoding="utf-8")


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def test_the_tutorial_leads_from_logs_to_a_shipped_guideline(acon, sample_logs):
    settings = {"MODEL": "openai/m", "BUDGET": scripted.BUDGET}

    for line in "".join(blocks("sh")).splitlines():
        if line.partition("=")[0] in settings:
            continue
        command, _, redirect = Template(line).substitute(settings).partition(" > ")
        program, *arguments = shlex.split(command)
        assert program == "acon"
        ran = acon(*arguments)
        if redirect:
            Path(redirect).write_text(ran.out, encoding="utf-8")

    names = {**settings, "messages": scripted.log_row(99)["messages"][:-2]}
    exec("".join(blocks("python")), names)
    assert names["result"].status == "compressed"
    assert scripted.script(99)[0] in names["result"].note
    assert "improved: needs retained" in Path("pull-request.md").read_text(encoding="utf-8")
    assert "shelf" in Path("summary_prompt.txt").read_text(encoding="utf-8")
