"""Rule 5: a record dies with its sources. And what could be recalled at an earlier position."""

import threading

import pytest

from storymark import Conflict, InvalidInput, NotFound
from tests.support import all_memory, echo, filler, known, last_match, script, until

WHERE = "Where is Mara?"


def facts_of_lines(call):
    return {"facts": [{"text": text, "lines": [n]} for n, text in call.lines.items()]}


def test_retracting_brings_back_the_earlier_answer_with_no_model_call(story, model):
    model.script = script(Facts=facts_of_lines)
    story.declare("Tom", WHERE)
    story.say("Mara goes to the mill.")
    story.settled("Tom")
    harbour = story.say("Mara goes to the harbour.")
    assert "harbour" in story.bookmark("Tom", WHERE).answer

    model.calls.clear()
    story.retract(harbour)
    recall = story.recall("Tom", WHERE)
    assert [b.answer for b in recall.bookmarks] == ["Mara goes to the mill."]
    assert "harbour" not in recall.model_dump_json()
    assert story.settled("Tom", WHERE).prompt == recall.prompt
    assert model.calls == []


def test_the_insight_that_a_dead_one_replaced_comes_back(story, model):
    def insight(call):
        text = f"I trust Mara, for {list(call.lines.values())[-1]}"
        return {"insights": [{"facts": [len(call.lines)], "text": text, "replaces": 1}]}

    model.script = script(Facts=facts_of_lines, Insights=insight)
    story.set_persona("Tom", "Trusting.")
    story.say("Mara returns the purse.")
    [first] = story.settled("Tom").insights
    theft = story.say("Mara steals the purse.")
    [second] = story.settled("Tom").insights
    assert (second.id, "steals" in second.text) == (first.id, True)
    story.retract(theft)
    assert story.recall("Tom").insights == [first]


def test_an_edit_keeps_its_place_and_only_what_died_is_redone(story, model):
    story.set_persona("Mira", "Kind.")
    ids = []
    for text in ("The zqfirst line.", "A zqwrong line.", *["A lull."] * 3, "The zqlast line."):
        ids.append(story.say(text, "Tom", at="Day 1"))
        story.settled("Mira")
    model.calls.clear()
    story.edit(ids[1], text="A zqright line.", at=None)
    assert model.calls == []

    assert "zqwrong" not in known(story.recall("Mira", "zqwrong line"))
    recall = story.settled("Mira", "zqright")
    assert (recall.quotes[0].position, recall.quotes[0].actor, recall.quotes[0].at) == (
        3,
        "Tom",
        None,
    )
    assert "zqright" in recall.model_dump_json(include={"facts"})
    assert not any("zqlast" in call.task for call in model.calls if call.job == "Facts")
    assert [event.id for event in story.events()] == ids


def test_witnesses_can_be_added_and_taken_away(story):
    id = story.say("A zqsecret.", "Tom", ["Mira"])
    story.extend(filler(15))
    for witnesses, knowers in [(["Ada"], {"Ada"}), (None, {"Ada", "Mira"}), ([], set())]:
        story.edit(id, witnesses=witnesses)
        for name in ("Mira", "Ada"):
            assert bool(known(story.synced(name))) == (name in knowers)
            assert bool(known(story.recall(name, "zqsecret"))) == (name in knowers)


@pytest.mark.parametrize("job", ["Proposal", "Answers", "Facts", "Insights"])
@pytest.mark.parametrize("revise", ["retract", "erase"])
def test_a_reply_in_flight_is_refused(story, model, job, revise):
    release = threading.Event()
    model.script = lambda call: (call.job != job or release.wait()) and echo(call)
    story.set_persona("Mira", "Kind.")
    story.say("The zqkept line.")
    id = story.say("The zqgone line.")
    story.recall("Mira")
    until(lambda: any(call.job == job for call in model.calls))
    getattr(story, revise)(id)
    release.set()
    assert known(story.synced("Mira")) == known(story.settled("Mira", "zqgone")) == {"zqkept"}


def test_an_answer_dies_with_a_question_that_shared_its_call(deploy, own_model):
    def only_the_first_chunk(call):
        return echo(call) if 2 in call.lines else last_match(call)

    own_model.script = script(Proposal=echo, Answers=only_the_first_chunk)
    with deploy(chunk_tokens=100) as story:
        story.declare("Mira", "What is in the barn?")
        story.extend(filler(15))
        line = story.say("A zqsecret.")
        assert story.bookmark("Mira", "What is in the barn?").answer == "zqsecret"
        story.retract(line)
        assert known(story.recall("Mira")) == set()


@pytest.mark.heavy
def test_editing_event_10_of_5000_leaves_nearly_all_facts_and_insights(story, model):
    def insight(call):
        text = f"I doubt {call.lines[len(call.lines)]}"
        return {"insights": [{"facts": list(call.lines)[:3], "text": text, "replaces": None}]}

    model.script = script(Facts=facts_of_lines, Insights=insight)
    story.set_persona("Mira", "Wary.")
    story.extend([{**event, "id": str(n)} for n, event in enumerate(filler(5000), 1)])
    before = story.synced("Mira")
    story.edit("10", text="A cart of beets rolls by.")
    after = all_memory(story.client, story.name, "Mira")
    assert len(before.facts) > len(after.facts) >= 0.95 * len(before.facts)
    assert len(before.insights) > len(after.insights) >= 0.8 * len(before.insights)

    redone = story.synced("Mira")
    assert any("beets" in fact.text for fact in redone.facts)
    assert len(redone.insights) >= len(before.insights)


def test_rerolled_replies_crowd_out_nothing(story):
    story.say("The dragon sleeps under the zqhill.")
    for n in range(120):
        story.retract(story.say(f"The dragon roars, the dragon does, take {n}."))
    recall = story.settled("Mira", "dragon")
    assert [e.position for e in recall.quotes] == [e.position for e in recall.recent] == [1]


@pytest.mark.parametrize("kept_for", [0, 3, 50])
def test_as_of_sees_each_reroll_for_as_long_as_it_stood(story, kept_for):
    standing = [story.say("The dragon sleeps.")]
    by_position = [[], list(standing)]
    for n in range(80 + kept_for):
        if n < 80:
            standing.append(story.say(f"Take {n}."))
            by_position.append(list(standing))
        if n >= kept_for:
            story.retract(standing.pop(1))
            by_position.append(list(standing))
    assert [event.id for event in story.recall("Mira").recent] == standing
    for position, ids in enumerate(by_position):
        assert [event.id for event in story.recall("Mira", as_of=position).recent] == ids[-10:]


def test_as_of_gives_what_could_be_recalled_then_and_leaves_no_demand(story, model):
    model.script = script(Facts=facts_of_lines)
    story.declare("Tom", WHERE)
    mill = story.say("Mara goes to the mill.")
    then = story.settled("Tom", WHERE)
    story.edit(mill, text="Mara goes to the forge.")
    story.settled("Tom")
    story.extend([{"text": f"Mara goes to mill number {n}."} for n in range(100)])

    model.calls.clear()
    assert story.recall("Tom", WHERE, as_of=2, wait=5) == then
    assert "forge" in story.recall("Tom", as_of=3).bookmarks[0].answer
    assert story.recall("Tom", as_of=0).prompt == ""
    assert (story.client.health().due, model.calls) == (0, [])


def test_the_same_revision_again_is_no_entry(story):
    id = story.say("One.", "Tom", ["Mira"])
    assert [story.edit(id, text="Two.", witnesses=["MIRA"]) for _ in range(2)] == [2, 2]
    assert story.append(
        [{"id": id, "text": "Two.", "actor": "Tom", "witnesses": ["Mira"]}]
    ).duplicates
    assert [story.retract(id), story.retract(id), story.erase(id), story.erase(id)] == [3] * 4


def test_a_retracted_id_is_not_silently_used_again(story):
    story.retract(story.say("One.", id="a"))
    assert story.append([{"id": "a", "text": "One."}]).duplicates == 1
    with pytest.raises(Conflict, match="retracted"):
        story.say("Two.", id="a")
    assert story.events() == []


@pytest.mark.parametrize(
    ("call", "error", "said"),
    [
        (lambda s: s.edit("nobody", text="x"), NotFound, "no event with the id 'nobody'"),
        (lambda s: s.retract("nobody"), NotFound, "no event with the id 'nobody'"),
        (lambda s: s.erase("a/../nobody"), NotFound, "no event with the id"),
        (lambda s: s.retract(".."), NotFound, "no event with the id"),
        (lambda s: s.retract("lore"), NotFound, "no event with the id 'lore'"),
        (lambda s: s.unpin("a"), NotFound, "no pin with the id 'a'"),
        (lambda s: s.edit("gone", text="x"), NotFound, "retracted or erased"),
        (lambda s: s.edit("a", text=None), InvalidInput, "text"),
        (lambda s: s.edit("a", witness=["Mira"]), InvalidInput, "witness: unknown field"),
        (lambda s: s.forget("Mira", "fact-0"), NotFound, "no memory with the id"),
        (lambda s: s.correct("Mira", "x"), InvalidInput, "give `replaces`"),
        (lambda s: s.recall("Mira", "one", as_of=5), InvalidInput, "as_of: .* ends at position 4"),
        (lambda s: s.memory("Mira", as_of=5), InvalidInput, "as_of: .* ends at position 4"),
        (lambda s: s.memory("Mira", after="x"), InvalidInput, "after"),
        (lambda s: s.fork("new", at=5), InvalidInput, "at: .* ends at position 4"),
        (lambda s: s.fork("new", at=-1), InvalidInput, "at: must be a position"),
        (lambda s: s.fork("new", at="1"), NotFound, "no event with the id '1'"),
        (lambda s: s.fork(s.name.upper()), Conflict, "already a story named"),
        (lambda s: s.client.fork("nowhere", "new"), NotFound, "no story named 'nowhere'"),
        (lambda s: s.client.delete("nowhere"), NotFound, "no story named 'nowhere'"),
        (lambda s: s.client.erase_actor("nowhere", "Tom"), NotFound, "no story named"),
        (lambda s: s.client.rebuild("nowhere", "Tom"), NotFound, "no story named"),
    ],
)
def test_a_mistake_gets_a_clear_error_and_changes_nothing(story, client, call, error, said):
    story.say("One.", id="a")
    story.retract(story.say("Two.", id="gone"))
    story.pin([{"id": "lore", "text": "Three."}])
    before = client.stories(), story.events(), story.pins()
    with pytest.raises(error, match=said):
        call(story)
    assert (client.stories(), story.events(), story.pins()) == before
