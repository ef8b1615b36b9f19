"""Pins: lore, state that the game sets, corrections and forgetting. And rebuilding."""

from itertools import count

import pytest

from storymark import Conflict, InvalidInput, NotFound
from tests.support import all_memory, filler, known, proposing, script, until

DOOR = "Is the cellar door locked?"
WHERE = "Where is Mara?"


def rewording():
    """A model that never words a fact or an insight the same way twice."""
    takes = count()

    def facts(call):
        lines = call.lines.items()
        return {"facts": [{"text": f"{t} (take {next(takes)})", "lines": [n]} for n, t in lines]}

    def insights(call):
        made = {"facts": list(call.lines), "replaces": None}
        text = f"I ponder {' '.join(call.lines.values())} (take {next(takes)})"
        return {"insights": [{**made, "text": text}]}

    return script(Facts=facts, Insights=insights)


def test_lore_is_known_word_for_word_through_every_rebuild(story):
    story.set_persona("Mira", "Kind.")
    story.pin(
        [{"text": "The king is zqAldric."}, {"text": "I lost my zqbrother.", "witnesses": ["Mira"]}]
    )
    assert (
        "What Mira knows:\n- The king is zqAldric.\n- I lost my zqbrother."
        in story.recall("Mira").prompt
    )
    story.extend(filler(30))
    for everything in (False, True):
        story.rebuild("Mira", everything=everything)
        assert "I lost my zqbrother." in story.settled("Mira").prompt
    assert "zqbrother" not in story.settled("Tom", "brother").prompt
    assert "zqbrother" not in story.settled("Mira", "brother", audience="Tom").prompt


def test_a_large_lorebook_is_searched_and_taking_lore_away_costs_nothing(story, model):
    story.extend(filler(3))
    [id] = story.pin([{"text": "The amulet of zqVey wards off wolves."}]).ids
    story.pin([{"text": f"Province {n} pays its tax in salt."} for n in range(200)])
    assert known(story.settled("Mira")) == set()
    assert story.settled("Mira", "What keeps wolves away?").facts[0].cites == [id]
    story.say("Wolves howl outside.")
    assert "zqVey" in story.settled("Mira").prompt

    model.calls.clear()
    story.unpin(id)
    assert "zqVey" not in story.settled("Mira", "wolves").prompt
    assert model.calls == []


def test_state_that_the_game_sets_needs_no_model_and_outranks_it(story, model):
    model.script = script(Proposal=proposing(DOOR))

    def door(name):
        return [b.answer for b in story.recall(name).bookmarks if b.question == DOOR and b.answer]

    story.say("Tom turns the key.", witnesses=["Mira", "Tom"], sets={DOOR: True})
    assert (door("Mira"), door("Ada")) == (["yes"], [])
    story.declare("Mira", DOOR)
    story.extend([{"text": "Someone says that it is not locked."}, *filler(30)])
    assert f"How things stand:\n- {DOOR} yes" in story.settled("Mira", DOOR).prompt
    story.settled("Ada")
    assert sum(DOOR in call.questions for call in model.calls) == 1, "only Ada had to work it out"

    opened = story.say("Mira opens it.", witnesses=["Mira"], sets={DOOR: "no"})
    assert (door("Mira"), door("Tom")) == (["no"], ["yes"])
    story.retract(opened)
    assert door("Mira") == ["yes"]


def test_a_question_that_is_set_every_turn_crowds_out_no_other(story):
    story.say("Tom turns the key.", sets={DOOR: "yes"})
    story.extend([{"text": "A blow lands.", "sets": {"How hurt is Tom?": n}} for n in range(300)])
    for it in (story, story.branch("fork")):
        state = {b.question: b.answer for b in it.recall("Mira").bookmarks if b.certain}
        assert state == {DOOR: "yes", "How hurt is Tom?": "299"}


def test_among_many_set_questions_a_query_finds_its_own(story):
    story.say("Tom turns the key.", sets={DOOR: "yes"})
    story.extend([{"text": "Tick.", "sets": {f"Is chest {n} open?": "no"}} for n in range(100)])
    assert len(story.recall("Mira").bookmarks) == 32
    assert story.recall("Mira", "the cellar").bookmarks[0].question == DOOR


def test_a_correction_replaces_a_fact_and_what_was_made_of_it(story, model):
    model.script = rewording()
    story.set_persona("Mira", "Kind.")
    story.say("Tom sells the mule.")
    [wrong] = story.settled("Mira").facts
    pin = story.correct("Mira", "Tom only lends the zqmule.", replaces=wrong.id)
    recall = story.recall("Mira", "mule")
    assert [(f.id, f.text, f.pinned) for f in recall.facts] == [
        (wrong.id, "Tom only lends the zqmule.", True)
    ]
    assert not any("sells" in insight.text for insight in recall.insights)
    assert [i.text.split(" (")[0] for i in story.settled("Mira").insights] == [
        "I ponder Tom only lends the zqmule."
    ]
    assert "zqmule" not in known(story.settled("Tom")) | known(
        story.settled("Mira", audience="Tom")
    )

    story.unpin(pin.id)
    assert story.recall("Mira").facts == [wrong]
    assert "zqmule" not in known(story.settled("Mira"))


def test_a_corrected_answer_holds_until_the_story_changes_it(story, model):
    model.script = script()
    story.declare("Tom", WHERE)
    story.say("Mara goes to the mill.")
    wrong = story.bookmark("Tom", WHERE)
    with pytest.raises(InvalidInput, match="`question`"):
        story.correct("Tom", "At the forge.", replaces=wrong.id)
    story.correct("Tom", "At the forge.", question=WHERE)
    story.extend(filler(20))
    assert story.bookmark("Tom", WHERE).answer == "At the forge."
    story.rebuild("Tom", everything=True)
    assert story.bookmark("Tom", WHERE).answer == "At the forge."
    story.say("Mara goes to the harbour.")
    assert "harbour" in story.bookmark("Tom", WHERE).answer


def test_a_corrected_answer_leaves_other_audiences_their_own(story, model):
    model.script = script()
    story.declare("Tom", WHERE)
    story.say("Mara goes to the mill.", sets={DOOR: "yes"})
    with pytest.raises(NotFound, match="no bookmark with that question"):
        story.correct("Tom", "At the forge.", question="Mara goes to the mill.")
    with pytest.raises(NotFound, match="no bookmark with that question"):
        story.correct("Nobody", "At the forge.", question=WHERE)
    for question in (WHERE, DOOR):
        story.correct("Tom", "A zqsecret.", question=question)
    answers = {b.question: b.answer for b in story.settled("Tom", audience="Ada").bookmarks}
    assert answers == {WHERE: "Mara goes to the mill.", DOOR: "yes"}


def test_a_line_that_is_edited_after_a_forget_is_remembered_as_it_now_reads(story, model):
    line = story.say("The key is in the well.")
    for fact in story.settled("Mira").facts:
        story.forget("Mira", fact.id)
    story.edit(line, text="The sword is in the attic.")
    assert [fact.text for fact in story.synced("Mira").facts] == ["The sword is in the attic."]


def test_declaring_a_forgotten_bookmark_says_how_to_bring_it_back(story, model):
    model.script = script()
    story.declare("Tom", WHERE)
    story.say("Mara goes to the mill.")
    pin = story.forget("Tom", story.bookmark("Tom", WHERE).id)
    with pytest.raises(Conflict, match=f"pin at position {pin.position}"):
        story.declare("Tom", WHERE)


@pytest.mark.parametrize("kind", ["facts", "insights"])
def test_what_is_forgotten_does_not_come_back_reworded(story, model, kind):
    model.script = rewording()
    story.set_persona("Mira", "Kind.")
    story.say("Tom is zqawful.")
    [unwanted] = getattr(story.settled("Mira"), kind)
    pin = story.forget("Mira", unwanted.id)
    assert not getattr(story.recall("Mira", "awful"), kind)
    story.rebuild("Mira", everything=True)
    assert not getattr(story.synced("Mira"), kind)
    story.say("Tom is zqkind.")
    assert getattr(story.settled("Mira"), kind)
    assert [(p.id, p.character, p.replaces, p.text) for p in story.pins()] == [
        (pin.id, "mira", unwanted.id, None)
    ]


def test_a_forgotten_bookmark_is_not_asked_again_nor_answered_in_other_words(story, model):
    model.script = script()
    story.declare("Tom", WHERE)
    story.say("Mara goes to the mill.")
    story.forget("Tom", story.bookmark("Tom", WHERE).id)
    model.calls.clear()
    story.declare("Tom", "What has become of Mara?")
    story.extend(filler(1))
    assert [b.answer for b in story.settled("Tom").bookmarks] == [None]
    assert not any(WHERE in call.questions for call in model.calls)


def test_a_new_persona_kills_nothing_and_a_rebuild_redoes_only_insights(story, model):
    model.script = rewording()
    story.set_persona("Mira", "Kind.")
    story.extend(filler(1500))
    story.settled("Mira")
    before = all_memory(story.client, story.name, "Mira")
    story.set_persona("Mira", "Bitter.")
    assert all_memory(story.client, story.name, "Mira") == before

    model.calls.clear()
    assert 0 < story.rebuild("Mira").calls <= 4
    until(lambda: not story.client.health().due)
    after = all_memory(story.client, story.name, "Mira")
    assert after.facts == before.facts
    assert after.insights
    assert not {insight.id for insight in after.insights} & {
        insight.id for insight in before.insights
    }
    assert {call.job for call in model.calls} == {"Insights"}
    assert all("Bitter." in call.task for call in model.calls)


def test_a_listing_comes_in_full_pages_with_nothing_twice(story):
    story.set_persona("Mira", "Kind.")
    story.pin([{"text": "Old lore."}])
    story.say("Click.", sets={DOOR: "yes", WHERE: "here"})
    story.extend(filler(400))
    whole = story.synced("Mira")
    first = story.memory("Mira", limit=5)
    assert len(first.bookmarks + first.insights + first.facts) == 5
    paged = all_memory(story.client, story.name, "Mira", limit=1)
    assert (paged.bookmarks, paged.insights, paged.facts) == (
        whole.bookmarks,
        whole.insights,
        whole.facts,
    )
    assert len({fact.id for fact in whole.facts}) == len(whole.facts) > 50
