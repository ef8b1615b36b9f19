"""Rule 4: memory is made from its view alone."""

import random

import pytest

from storymark import Conflict
from tests.support import Story, filler, in_redis, known, markers


def test_a_whisper_stays_with_its_listener(story):
    story.say("Tom polishes the zqtankard.")
    story.say("The password is zqheron.", "Jory", ["Mira"])
    for name in ("Mira", "Tom", "Jory"):
        story.set_persona(name, "Curious.")
    assert known(story.settled("Mira", "password")) == {"zqtankard", "zqheron"}
    assert known(story.settled("Jory", "password")) == {"zqtankard", "zqheron"}
    assert known(story.settled("Tom", "password")) == {"zqtankard"}


def test_an_empty_list_of_witnesses_means_nobody_else(story):
    story.say("I am zqalone.", "Jory", [])
    assert known(story.settled("Jory")) == {"zqalone"}
    assert story.settled("Mira", "alone").prompt == ""


def test_an_innkeeper_tells_no_player_of_another(story):
    story.say("The zqbell rings.")
    story.say("I owe zqdebts.", "Ann", ["Keeper"])
    story.say("I hid zqgold.", "Bob", ["Keeper"])
    story.say("We are zqwed.", "Ann", ["Keeper", "Bob"])
    story.say("The keeper zqsnores.", "Ann", ["Bob"])
    assert known(story.settled("Keeper", "gold")) == {"zqbell", "zqdebts", "zqgold", "zqwed"}
    assert known(story.settled("Keeper", "gold", audience="ann")) == {"zqbell", "zqdebts", "zqwed"}
    assert known(story.settled("Keeper", "gold", audience=["Ann", "Bob"])) == {"zqbell", "zqwed"}


def test_a_recall_does_not_say_who_listened_in(story):
    story.say("Nobody hears us.", "Jory", ["Mira", "zqspy"])
    assert known(story.settled("Mira", "hears")) == set()


def test_an_audience_finds_its_few_events_among_thousands(story):
    story.say("Our zqfirst talk.", "Ann", ["Keeper"])
    story.extend(
        [{**e, "witnesses": [("Ann", "Keeper")[n % 2]]} for n, e in enumerate(filler(5000))]
    )
    story.say("Our zqsecond talk.", "Ann", ["Keeper"])
    assert [e.position for e in story.recall("Keeper", audience="Ann").recent] == [1, 5002]


def test_stories_never_see_each_other(story, client):
    other = Story(client, story.name + " too")
    story.say("The key is zqhere.")
    other.say("The key is zqthere.")
    assert known(story.settled("Mira", "key")) == {"zqhere"}
    assert known(other.settled("Mira", "key")) == {"zqthere"}


def test_an_alias_is_the_same_character(story):
    story.set_persona("Jack", "Serious.", aliases=["Ernest"])
    story.set_persona("Jack", "Less serious, and still Ernest.")
    story.say("A zqsecret.", "Gwendolen", ["ernest"])
    story.say("My zqreply.", "Ernest", [])
    assert known(story.settled("Jack")) == known(story.settled("Ernest")) == {"zqsecret", "zqreply"}
    assert len(story.status().views) == 1


def test_an_alias_cannot_take_over_another_character(story):
    story.say("A zqsecret.", "Cecily", [])
    story.set_persona("Jack", "Serious.", aliases=["Ernest"])
    for taken in ("Cecily", "Ernest", "Jack"):
        with pytest.raises(Conflict, match=taken):
            story.set_persona("Algernon", "Idle.", aliases=[taken])


def test_a_query_is_never_stored_or_shown_to_the_model(story, model, raw_redis):
    story.say("The zqkey is in the well.")
    story.settled("Mira", "Where is the key, zqprivate?")
    assert model.calls
    assert not any("zqprivate" in call.task for call in model.calls)
    assert "zqprivate" not in in_redis(raw_redis)


@pytest.mark.parametrize("seed", [1, 2])
def test_no_prompt_and_no_recall_holds_a_marker_from_outside_its_view(story, model, seed):
    chance, names = random.Random(seed), ["Ann", "Bob", "Cy", "Dee"]
    seen_by = {}
    for name in names:
        story.set_persona(name, "Watchful.")
        for kind in ("state", "behavior", "concept"):
            story.declare(name, f"How does {name} treat the Lantern, as {kind}?", kind)

    for _ in range(14):
        events = []
        for _ in range(chance.choice([1, 4, 150])):
            marker, actor = f"zq{len(seen_by)}", chance.choice(names)
            witnesses = chance.choice([None, *(chance.sample(names, k) for k in (0, 1, 1, 2))])
            seen_by[marker] = set(names if witnesses is None else [actor, *witnesses])
            events.append(
                {"text": f"The Lantern shows {marker}.", "actor": actor, "witnesses": witnesses}
            )
        story.append(events)

        view = chance.sample(names, chance.choice([1, 1, 2, 3]))
        allowed = {marker for marker, seen in seen_by.items() if seen >= set(view)}
        model.calls.clear()
        query = f"Lantern {chance.choice(list(seen_by))}"
        before = story.recall(view[0], query, audience=view[1:])
        after = story.settled(view[0], query, audience=view[1:])
        shown = markers(" ".join(call.task for call in model.calls))
        assert shown | known(before) | known(after) <= allowed
    assert shown
    assert all([after.bookmarks, after.facts, after.insights])


def test_a_group_stands_for_its_members_when_the_event_is_appended(story):
    for name in ("Ann", "Bob"):
        story.set_persona(name, groups=["The Guild"])
    early = story.say("The zqearly plan.", "Cy", ["the guild"])
    story.set_persona("Bob", "Sly.", groups=[])
    story.set_persona("Dee", groups=["The Guild"])
    story.say("The zqlate plan.", "Cy", ["The Guild"])
    story.say("The guild zqspeaks to Cy alone.", "The Guild", ["Cy"])
    story.edit(early, witnesses=["The Guild", "Eve"])
    heard = {name: known(story.settled(name)) for name in ("Ann", "Bob", "Dee", "Eve")}
    assert heard == {
        "Ann": {"zqearly", "zqlate"},
        "Bob": {"zqearly"},
        "Dee": {"zqlate"},
        "Eve": {"zqearly"},
    }


def test_a_character_cannot_be_made_a_group_or_a_group_a_character(story):
    story.set_persona("Jack", "Serious.", aliases=["Ernest"], groups=["Club"])
    for taken in ("Jack", "Ernest", "Algernon"):
        with pytest.raises(Conflict, match=taken):
            story.set_persona("Algernon", groups=[taken])
    with pytest.raises(Conflict, match="is a group"):
        story.set_persona("Club", "Stuffy.")
    with pytest.raises(Conflict, match="Club"):
        story.set_persona("Algernon", aliases=["Club"])
