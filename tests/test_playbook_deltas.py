from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from acon.playbook.deltas import Delta, DeltaError, apply
from acon.playbook.diff import Change, diff
from acon.playbook.entries import Content, Entry, Playbook

PLAYBOOK = Playbook(
    entries=(
        Entry(id="a", section="Goal", text="State the goal.", helpful=2, pairs=("p1",)),
        Entry(id="b", section="Facts", text="Keep ids.", helpful=1, harmful=1, pairs=("p1", "p2")),
        Entry(id="mine", section="Facts", text="Never guess.", locked=True),
        Entry(id="pin", kind="pin", values="id"),
    )
)
NEW = Content(section="Goal", text="Keep dates.")


def delta(op, *ids, content=NEW):
    return Delta(op=op, ids=ids, content=content, reason="r", pairs=("p3",))


def test_an_entry_is_added_at_the_end_of_its_section():
    added = apply(PLAYBOOK, delta("add")).entries[1]
    assert (added.content, added.pairs) == (NEW, ("p3",))


def test_an_update_keeps_the_id_place_and_counts():
    updated = apply(PLAYBOOK, delta("update", "b")).entries[1]
    assert (updated.id, updated.section, updated.text, updated.harmful) == ("b", "Facts", NEW.text, 1)


def test_a_merge_joins_counts_and_pairs():
    merged, *rest = apply(PLAYBOOK, delta("merge", "a", "b")).entries
    assert (merged.id, merged.helpful, merged.harmful, merged.pairs) == ("a", 3, 1, ("p1", "p2", "p3"))
    assert tuple(rest) == PLAYBOOK.entries[2:]


@pytest.mark.parametrize(
    ("refused", "message"),
    [
        (delta("remove", "mine"), "locked"),
        (delta("merge", "a", "mine"), "locked"),
        (delta("update", "absent"), "no entry"),
        (delta("merge", "a", "a"), "cannot name 1"),
        (delta("update", "pin"), "kind"),
        (delta("add", content=None), "needs content"),
        (delta("add", content=Content(text="Keep ids.")), "already says"),
        (delta("add", content=Content(kind="pin", paths=("items[",))), "not a JSONPath"),
    ],
)
def test_a_delta_that_does_not_fit_is_refused(refused, message):
    with pytest.raises(DeltaError, match=message):
        apply(PLAYBOOK, refused)


@given(st.data())
def test_deltas_change_only_what_they_name(data):
    playbook = PLAYBOOK
    for _ in range(6):
        ids = data.draw(st.lists(st.sampled_from([entry.id for entry in playbook.entries]), max_size=2))
        op = data.draw(st.sampled_from([["add"], ["update", "remove"], ["merge"]][len(ids)]))
        step = delta(op, *ids, content=Content(text=data.draw(st.text("ab", min_size=1, max_size=2))))
        with suppress(DeltaError):
            before, playbook = playbook, apply(playbook, step)
            assert all(change.comes_from(step) for change in diff(before, playbook))
        assert len({entry.id for entry in playbook.entries}) == len(playbook.entries)
        assert playbook.find("mine") == PLAYBOOK.find("mine")


texts = st.text("ab \n,订单", min_size=1).filter(str.strip)


@given(texts, texts)
def test_the_words_of_a_change_spell_both_sides(old, new):
    words = Change(Entry(id="a", text=old), Entry(id="a", text=new)).words()
    assert "".join(text for op, text in words if op != "added") == old
    assert "".join(text for op, text in words if op != "removed") == new


def test_a_diff_sees_a_new_order_but_not_new_counts():
    a, b, mine, pin = PLAYBOOK.entries
    assert diff(PLAYBOOK, Playbook(entries=(a.model_copy(update={"helpful": 9}), b, mine, pin))) == []
    assert [change.notes for change in diff(PLAYBOOK, Playbook(entries=(a, mine, b, pin)))] == [["reordered"]]
