import json
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from acon import Compressor
from acon.errors import AconError
from acon.playbook.guideline_file import read_guideline
from acon.playbook.render import history_guideline, prompt_only
from acon.ship.targets import runs_code, targets
from tests.histories import Writer, compressor, opening, steps
from tests.shipping import AWKWARD, adding, learn, measured

OPENCODE = """
const output = { context: [] };
const hooks = await plugin.AconGuideline({});
await hooks["experimental.session.compacting"]({}, output);
console.log(output.context.join());
"""
OPENCLAW = """
const complete = async (request) => ({ text: `${request.systemPrompt}\n${request.messages[0].content}` });
let provider;
const registerCompactionProvider = (registered) => (provider = registered);
plugin.default.register({ runtime: { llm: { complete } }, registerCompactionProvider });
const call = { type: "toolCall", name: "get_order", arguments: { id: "W1" } };
const messages = [{ role: "user", content: "Hello" }, { role: "assistant", content: [call] }];
console.log(await provider.summarize({ messages, previousSummary: "Before" }));
"""


def output_of(*command):
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")
    return subprocess.run(command, capture_output=True, check=True, encoding="utf-8").stdout


def run_plugin(code, driver):
    Path("plugin.mjs").write_text(code, encoding="utf-8")
    return output_of(
        "node", "--input-type=module", "-e", f'const plugin = await import("./plugin.mjs");{driver}'
    )


def run_hook(settings):
    return output_of("sh", "-c", json.loads(settings)["hooks"]["PreCompact"][0]["hooks"][0]["command"])


def load_guideline(text):
    Path("g.md").write_text(text, encoding="utf-8")
    return history_guideline(prompt_only(read_guideline(Path("g.md"))))


# What each target does with its file before the summarizer sees it.
READERS = {
    "guideline": load_guideline,
    "text": str,
    "json": lambda text: json.loads(text)["prompt"],
    "claude-code": run_hook,
    "codex": lambda text: tomllib.loads(text)["compact_prompt"],
    "anthropic": lambda text: json.loads(text)["context_management"]["edits"][0]["instructions"],
    "langchain": lambda text: text.format(messages="HISTORY"),
    "google-adk": lambda text: text.format(conversation_history="HISTORY"),
    "inspect": lambda text: text.format(addendums=""),
    "opencode": lambda text: run_plugin(text, OPENCODE),
    "openclaw": lambda text: run_plugin(text, OPENCLAW),
}


@pytest.fixture(autouse=True)
def workspace(acon):
    acon("init", "--model", "openai/m")


@pytest.mark.parametrize("target", targets())
def test_the_measured_guideline_arrives_intact(acon, target):
    version = learn(adding(AWKWARD), adding("Two lines,\n\\\nthe last ending in \\"))
    ran = acon("export", "--to", target)
    arrived = READERS[target](ran.out)
    assert AWKWARD in arrived
    assert history_guideline(prompt_only(version.playbook)) in arrived
    assert ("HISTORY" in arrived) == (target in ("langchain", "google-adk"))
    assert not Path("ran").exists()
    assert acon("export", "--to", target).out == ran.out
    assert all(limit in ran.err for limit in targets()[target].limits)
    assert f"v2 (hash {version.playbook.hash})" in ran.err


@pytest.mark.parametrize("target", ["guideline", "json", "claude-code", "codex", "opencode", "openclaw"])
def test_an_export_names_its_version_and_hash(acon, target):
    version, text = learn(adding("Keep totals.")), acon("export", "--to", target).out
    assert "v2" in text
    assert version.playbook.hash in text


def test_an_exported_prompt_asks_for_what_the_compressor_asks_for(acon):
    compressor(writer := Writer()).compress([*opening(), *steps(12)])
    assert acon("export", "--to", "text").out.split(". ")[-1].rstrip(".\n") in writer.prompts[0]


def test_the_compressor_loads_the_playbook_that_was_exported(acon):
    version = learn(adding(AWKWARD))
    acon("export", "-o", "out/guideline.md")
    assert Compressor.load("out/guideline.md", str, context_budget=100).playbook.hash == version.playbook.hash


def test_the_openclaw_plugin_passes_on_the_history_and_comes_with_its_manifest(acon):
    acon("export", "--to", "openclaw", "-o", "plugin/index.js")
    arrived = run_plugin(Path("plugin/index.js").read_text(), OPENCLAW)
    assert 'earlier summary: Before\n\nuser: Hello\n\nassistant: get_order({"id":"W1"})' in arrived
    assert json.loads(Path("plugin/openclaw.plugin.json").read_text())["id"] == "acon"


@pytest.mark.parametrize("target", targets())
def test_only_an_unchanged_export_is_replaced(acon, target):
    path = Path("exported")
    acon("export", "--to", target, "-o", path)
    learn(adding("Keep totals."))
    acon("export", "--to", target, "-o", path)
    assert "Keep totals." in path.read_text()
    path.write_text(changed := path.read_text() + "my own line\n")
    assert "left as it is" in acon("export", "v1", "--to", target, "-o", path, ok=False).err
    assert path.read_text() == changed


def test_settings_folders_and_links_are_not_replaced(acon):
    Path("config.toml").write_bytes(b'model = "\xe9"\n')
    acon("export", "--to", "codex", "-o", "config.toml", ok=False)
    assert Path("config.toml").read_bytes() == b'model = "\xe9"\n'
    assert "is not a file" in acon("export", "-o", "playbook", ok=False).err
    Path("link.md").symlink_to("real.md")
    acon("export", "-o", "link.md")
    assert Path("link.md").is_symlink()
    assert read_guideline(Path("real.md")).entries


@pytest.mark.parametrize(
    ("as_sentences", "quoted"), [(False, {"guideline"}), (True, {"json", "codex"})], ids=["code", "sentences"]
)
def test_a_score_is_quoted_only_for_the_rendering_it_was_measured_on(acon, as_sentences, quoted):
    learn(adding("Keep totals."), measurement=measured(prompt_only=as_sentences))
    for target in ("guideline", "json", "codex", "claude-code"):
        advice = acon("export", "--to", target).err
        assert ("75.0%" in advice) == (target in quoted)
        assert ("No score is quoted" in advice) == (target not in quoted)
    assert bool(acon("export", "--to", "json").json["measurement"]) == as_sentences


def test_an_unproven_version_is_exported_only_by_name(acon):
    learn(adding("Keep totals."), measurement=measured("unproven"), promote=False)
    ran = acon("export")
    assert "Keep totals." not in ran.out
    assert "v2 is newer, but is not current" in ran.err
    assert "unproven" in acon("export", "v2").err


def test_a_guideline_that_the_target_would_cut_is_refused(acon):
    learn(adding("Keep it all. " * 1000))
    assert "at most 10,000" in acon("export", "--to", "claude-code", ok=False).err
    acon("export", "--to", "codex")


def test_a_guideline_with_a_key_never_becomes_a_version_to_export(acon):
    key = "sk-" + "a1B2" * 10
    Path("mine.md").write_text(f"Keep the key {key}.")
    refusal = acon("edit", "--file", "mine.md", ok=False).err
    assert "holds a credential" in refusal and key not in refusal + acon("export").out


def test_targets_by_name(acon):
    assert [name for name in targets() if runs_code(name)] == ["guideline"]
    with pytest.raises(AconError, match="Did you mean 'codex'"):
        runs_code("codx")
    assert "Did you mean 'dataset'" in acon("export", "--to", "datset", ok=False).err
