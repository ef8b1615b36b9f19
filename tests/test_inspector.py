"""The routes that the inspector reads, and how its files are served."""

from urllib.parse import quote

import httpx
import pytest

from storymark_backends.store.inspection import SPAN
from storymark_memory.inspecting import MOST_PAGES, MOST_STRETCHES, PAGE, REACH
from tests.support import filler, markers, script

WHERE = "Where is the key?"


@pytest.fixture(scope="module")
def http(url):
    with httpx.Client(base_url=url, trust_env=False) as http:
        yield http


@pytest.fixture
def read(http, story):
    def read(path, of=story, status=200, **params):
        reply = http.get(f"/v1/stories/{quote(of.name)}/{path}", params=params)
        assert reply.status_code == status, reply.text
        return reply.json()

    return read


def lines(timeline):
    return [(event["text"], event["witnessed"]) for event in timeline["events"]]


def answers(trace):
    return [version["answer"] for version in trace["versions"]]


def test_the_timeline_says_which_events_a_view_holds(story, read):
    story.set_persona("Mira", "An innkeeper.", aliases=["The host"], groups=["Staff"])
    story.say("Rain.")
    story.say("Wages.", witnesses=["Staff"])
    story.pin([{"text": "Lore is no event."}])
    story.say("A plot.", "Jory", ["Hale"])

    def held(**view):
        return [text for text, witnessed in lines(read("timeline", **view)) if witnessed]

    assert held() == ["Rain.", "Wages.", "A plot."]
    assert held(character="THE HOST") == ["Rain.", "Wages."]
    assert held(character="Hale") == ["Rain.", "A plot."]
    assert held(character="Hale", audience=["Mira"]) == ["Rain."]
    assert "character" in read("timeline", status=422, audience=["Mira"])["detail"]


def test_the_timeline_follows_revisions_at_any_position_and_in_a_fork(story, read):
    first, second = story.say("One.", witnesses=["Hale"]), story.say("Two.")
    fork = story.branch("fork")
    story.edit(first, text="Won.", witnesses=["Mira"])
    story.retract(second)
    fork.say("Three.", witnesses=["Mira"])

    now, before = read("timeline", character="Mira"), [("One.", False), ("Two.", True)]
    assert (lines(now), now["events"][0]["edited"]) == ([("Won.", True)], True)
    assert lines(read("timeline", character="Mira", as_of=2)) == before
    assert lines(read("timeline", fork, character="Mira")) == [*before, ("Three.", True)]
    assert read("timeline", as_of=0) == {"events": [], "earlier": None, "later": None}
    assert "ends at position 4" in read("timeline", status=422, as_of=5)["detail"]


def test_the_timeline_is_a_window_with_no_gaps(story, read):
    story.extend(filler(1000))
    for around in (0, 1, 500, 1000, 5000):
        window = read("timeline", around=around)
        places = [event["position"] for event in window["events"]]
        assert places == list(range((window["earlier"] or 0) + 1, window["later"] or 1001))
        near = min(around, 1000)
        assert places[0] <= max(near - REACH + 1, 1)
        assert places[-1] >= min(near + REACH, 1000)
        assert len(places) < 4 * REACH


def test_the_timeline_gives_up_on_a_long_gap_and_says_where_to_go_on(story, read):
    story.say("Before.")
    for batch in range(MOST_STRETCHES + 2):
        story.pin([{"text": f"Lore {batch} {n}."} for n in range(SPAN)])
    story.say("After.")
    window = read("timeline")
    assert lines(window) == [("After.", True)]
    assert ("Before.", True) in lines(read("timeline", around=window["earlier"]))


def test_characters_come_from_personas_memory_and_the_latest_events(story, read):
    story.set_persona("Mira", "An innkeeper.", aliases=["The host"], groups=["Staff"])
    story.say("Hello.", "The Host", ["Staff", "JORY"])
    story.settled("Mira", audience="Jory")
    assert read("characters")["characters"] == [
        {"name": "Mira", "persona": "An innkeeper.", "audiences": [["JORY"]]},
        {"name": "JORY", "persona": "", "audiences": []},
    ]
    story.say("A crowd.", witnesses=[f"Guest {n}" for n in range(500)])
    assert len(read("characters")["characters"]) == 60


def test_a_glance_pages_each_kind_on_its_own(story, read):
    story.set_persona("Mira", "An innkeeper.")
    story.extend(filler(3 * PAGE))
    story.pin([{"text": "Lore."}])
    whole = story.synced("Mira")
    page = first = read("characters/Mira/glance")
    facts = first["facts"]
    assert (facts[0]["text"], len(facts)) == ("Lore.", PAGE + 1)
    while "fact" in page["next"]:
        page = read("characters/Mira/glance", after=page["next"]["fact"])
        assert page["insights"] == first["insights"] != []
        facts += page["facts"][1:]
    assert [fact["id"] for fact in facts] == [fact.id for fact in whole.facts]
    assert "after" in read("characters/Mira/glance", status=422, after="fact")["detail"]


def test_a_question_that_is_set_every_turn_crowds_out_no_other(story, read):
    story.say("Dawn.", sets={"Is it day?": True})
    turns = 2 * MOST_PAGES * PAGE
    story.extend([{"text": "A coin.", "sets": {"Gold?": n}} for n in range(turns)])
    glance = read("characters/Mira/glance")
    assert [b["answer"] for b in glance["bookmarks"]] == [str(turns - 1), "yes"]
    assert "sets" in glance["next"]

    page = read("characters/Mira/trace", id=(id := glance["bookmarks"][0]["id"]))
    found = answers(page)
    while page["next"]:
        found += answers(page := read("characters/Mira/trace", id=id, after=page["next"]))
    assert found == [str(n) for n in reversed(range(turns))]


def test_a_trace_has_the_versions_of_an_answer_that_are_not_killed(story, model, read):
    model.script = script()
    id = story.declare("Mira", WHERE).id
    for place in ("hook", "well"):
        last = story.say(f"key: {place}")
        story.settled("Mira")
    fork = story.branch("fork")
    fork.correct("Mira", "key: attic", question=WHERE)
    story.retract(last)

    def trace(of=story, **options):
        return read("characters/Mira/trace", of, id=id, **options)

    assert answers(trace()) == ["key: hook"]
    assert answers(trace(as_of=3)) == ["key: well", "key: hook"]
    assert [event["position"] for event in trace(as_of=3)["events"]] == [3]
    assert answers(trace(fork)) == ["key: attic", "key: well", "key: hook"]
    read("characters/Hale/trace", status=404, id=id)
    story.forget("Mira", id)
    trace(status=404)


def test_a_trace_leads_from_an_insight_to_its_facts_and_their_events(story, read):
    story.set_persona("Mira", "An innkeeper.")
    story.say("The zqkey is lost.")
    story.say("The zqplot.", witnesses=["Hale"])
    story.say("The zqdoor is shut.")
    [insight] = story.synced("Mira").insights
    trace = read("characters/Mira/trace", id=insight.id)
    assert [fact["id"] for fact in trace["facts"]] == insight.facts
    assert [event["position"] for event in trace["events"]] == [2, 4]


def test_erased_text_is_at_no_position_of_any_route_or_fork(story, read):
    story.set_persona("Mira", "An innkeeper.")
    id = story.declare("Mira", WHERE).id
    story.say("The zqkey.")
    story.settled("Mira")
    secret = story.say("The zqsecret.", "zqspy", sets={"Who?": "zqwho"})
    story.settled("Mira")
    fork = story.branch("fork")

    def shown(of, **options):
        replies = [
            read("timeline", of, character="Mira", **options),
            read("characters", of),
            read("characters/Mira/glance", of, **options),
            read("characters/Mira/trace", of, id=id, **options),
        ]
        return markers(repr(replies))

    assert shown(fork) == {"zqkey", "zqsecret", "zqspy", "zqwho"}
    story.erase(secret)
    assert shown(story) == shown(story, as_of=4) == shown(fork) == {"zqkey"}


def test_looking_leaves_no_demand(story, model, read):
    story.say("The zqkey.", sets={"Is it day?": True})
    read("timeline", character="Mira")
    read("characters")
    glance = read("characters/Mira/glance")
    read("characters/Mira/trace", id=glance["bookmarks"][0]["id"])
    assert (glance["behind"], glance["pending"]) == (1, False)
    assert (story.status().views, model.calls) == ([], [])


@pytest.mark.parametrize(
    "path", ["timeline", "characters", "characters/a/glance", "characters/a/trace"]
)
def test_an_unknown_story_is_not_found(read, path):
    reply = read(path, status=404, **{"id": "fact-1"} if "trace" in path else {})
    assert "no story named" in reply["detail"]


def test_stories_are_searched_by_name(story, http):
    story.say("Rain.")
    for suffix in ("ÉTÉ b", "hiver", "été a"):
        story.branch(suffix)

    def found(**params):
        stories = http.get("/v1/stories", params=params).json()["stories"]
        return [found["name"].removeprefix(story.name) for found in stories]

    assert found(search=f"{story.name[3:]} Été") == [" été a", " ÉTÉ b"]
    assert found(search=story.name, limit=2) == ["", " hiver"]


def test_the_page_is_served_under_a_strict_policy_and_behind_the_guard(http):
    page = http.get("/")
    policy = page.headers["Content-Security-Policy"]
    assert page.headers["Content-Type"].startswith("text/html")
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    assert http.get("/inspector/main.js").headers["Content-Type"].startswith("text/javascript")
    for path in ("/inspector/none.js", "/inspector/..%2Fpage.py"):
        assert http.get(path).status_code == 404
    for headers in ({"Host": "rebound.example"}, {"Origin": "https://site.example"}):
        assert http.get("/", headers=headers).status_code == 403
