import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from acon.errors import AconError
from acon.playbook.entries import Content, Playbook
from acon.playbook.guideline_file import STARTER, parse_guideline, read_guideline, write_guideline
from acon.playbook.render import history_guideline, observation_guideline, prompt_only

PIECES = [
    *["\n", "\n", "\n\n", " ", "  ", "    ", "\t", "\r\n", "\x0c", "\u2028", "\x00", "\xa0"],
    *["- ", "* ", "1. ", "10) ", "-", "# ", "## ", "### ", "#", "> ", "```", "~~~", "---", "===", "[a]: b"],
    *["<!--", "-->", "<summary>", "</summary>", "<pre>", "Observations", "Pins and projections"],
    *["Keep ids.", "word", "保留订单号", "{x}", "\\", "<!-- acon: no section -->"],
]
prompts = st.lists(st.sampled_from(PIECES), max_size=30).map("".join).filter(str.strip)
words = st.lists(st.sampled_from([*PIECES, "```acon", "<<<<<<< "]), max_size=6).map("".join)
sections = st.sampled_from(["", "Goal", "Observations", "## Observations", "Pins and projections"]) | words
contents = st.one_of(
    st.builds(Content, section=sections, text=st.just("Keep ids.") | words.filter(str.strip)),
    st.builds(Content, text=words.filter(str.strip), marker=st.sampled_from(["", "1. ", "  * "])),
    st.builds(Content, kind=st.just("pin"), values=st.sampled_from(["id", "url"]), section=sections),
    st.builds(Content, kind=st.just("projection"), tool=words, paths=st.just(("$.items[*].id",))),
)

OWN_PROMPT = """\
# Handover

You are writing for "the next agent". Use {braces} as they are.

### What to keep

1. The request,
   word for word.
2. Every id:
   - orders
   - users

## Observations

What you noticed.

---

<example>
## Files
- a.py
</example>

---

## Done

## Next
"""


def playbook_of(items):
    playbook = Playbook()
    for content in items:
        playbook = Playbook(entries=(*playbook.entries, playbook.new_entry(content)))
    return playbook


def written_lines(text):
    return [line.rstrip() for line in text.replace("\r\n", "\n").split("\n") if line.strip()]


@given(st.lists(contents, min_size=1, max_size=6).map(playbook_of))
def test_any_playbook_reads_back_as_it_was_written(playbook):
    read = parse_guideline(write_guideline(playbook, "v2"), "file")
    assert read.hash == playbook.hash
    assert history_guideline(read) == history_guideline(playbook)
    assert observation_guideline(read) == observation_guideline(playbook)


@given(prompts)
def test_any_prompt_reaches_the_summarizer_line_for_line(prompt):
    playbook = parse_guideline(prompt, "file")
    assert written_lines(history_guideline(playbook)) == written_lines(prompt)
    assert parse_guideline(write_guideline(playbook, "v1"), "file") == playbook


PATH_PIECES = [
    *"$.*[]()?@:,'\"\\-a0 ",
    "..",
    "==",
    "=~/(/",
    "9" * 5000,
    "1e999",
    "\\u",
    "\\ud8",
    "match(",
    "length(",
]
paths = st.lists(st.sampled_from(PATH_PIECES), max_size=8).map("".join)
fields = st.dictionaries(
    st.sampled_from([*Content.model_fields, "format"]),
    st.sampled_from(["pin", "projection", "id", "", "\ud800", None, 2, [], {}, ["$"]]),
)
pins = st.builds("{}{}".format, st.sampled_from(["$", "$[", "$[?@.a", "$[?@.a==", "$['"]), paths).map(
    lambda path: {"kind": "pin", "paths": [path]}
)


@settings(max_examples=300)
@given(words, st.sampled_from(["", "<!-- acon guideline format=1 -->\n"]), fields | pins, words)
def test_a_damaged_file_gives_a_playbook_that_can_be_exported_or_a_message(before, header, entry, after):
    try:
        playbook = parse_guideline(f"{header}{before}\n\n```acon\n{json.dumps(entry)}\n```\n{after}", "g.md")
    except AconError as error:
        assert str(error).startswith("g.md")
    else:
        assert parse_guideline(write_guideline(playbook, "v1"), "g.md").hash == playbook.hash


def test_own_prompt_keeps_its_headings_numbers_and_repeats():
    playbook = parse_guideline(OWN_PROMPT, "file")
    assert history_guideline(playbook) == OWN_PROMPT.strip()
    assert observation_guideline(playbook) == ""
    assert playbook.entries[1].text == "The request,\nword for word."


def test_starter_is_written_as_plain_markdown():
    playbook = read_guideline(STARTER)
    assert write_guideline(playbook, "v1").split("\n\n", 1)[1] == STARTER.read_text()
    assert observation_guideline(playbook)
    assert observation_guideline(playbook) not in history_guideline(playbook)


def test_only_the_entry_that_markdown_would_alter_is_written_as_json():
    items = [
        Content(section="Observations", text="Keep errors."),
        Content(text="In no section."),
        Content(text="```\nnever closed", marker=""),
        Content(kind="pin", values="id"),
        Content(section="Late", text="Added after the pins."),
    ]
    text = write_guideline(playbook_of(items), "v3")
    assert "\n- In no section.\n" in text
    assert "\n- Added after the pins.\n" in text
    assert text.count('"text":') == 1
    assert [entry.content for entry in parse_guideline(text, "file").entries] == items


def test_a_file_saved_on_windows_is_the_same_playbook(tmp_path):
    playbook = read_guideline(STARTER)
    (tmp_path / "g.md").write_text(write_guideline(playbook, "v1"), encoding="utf-8-sig", newline="\r\n")
    assert read_guideline(tmp_path / "g.md") == playbook


def test_prompt_only_spells_out_what_code_would_do():
    pin = Content(kind="pin", tool="get_order", paths=("$.id",))
    playbook = playbook_of([Content(text="Be brief."), Content(section="Observations", text="Errors."), pin])
    spelled_out = prompt_only(playbook)
    assert [entry.kind for entry in spelled_out.entries] == ["guideline", "guideline"]
    assert "Copy exactly `$.id` from results of `get_order`." in history_guideline(spelled_out)
    assert prompt_only(spelled_out) == spelled_out


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "holds no guideline"),
        ("<!-- acon guideline format=99 -->\n- a", "Upgrade acon"),
        ("<<<<<<< HEAD\na\n=======\nb\n>>>>>>> other", "merge conflict"),
        ("a\n\n```acon\n\n{kind: pin}\n```", "line 5: Expecting property name"),
        ('```acon\n{"kind": "pin", "path": ["$.a"]}\n```', "Did you mean 'paths'"),
        ('```acon\n{"kind": "pin", "paths": ["items["]}\n```', "line 2: .* is not a JSONPath"),
        ('```acon\n{"kind": "pin", "paths": ["$[?@.a==1e999]"]}\n```', "is not a JSONPath"),
        ("```acon\n" + "[" * 100_000 + "\n```", "line 2"),
        ("".join(f"- rule {n}\n" for n in range(1001)), "1,000 entries"),
        ("- again\n" * 70, "more than 50 times"),
        ("a\n" * 30_000, "20,000 lines"),
    ],
    ids=range(11),
)
def test_a_bad_file_gets_a_message(text, message):
    with pytest.raises(AconError, match=f"^g.md.*{message}"):
        parse_guideline(text, "g.md")
