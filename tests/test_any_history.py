"""Whatever is done to some stories, in whatever order, their memory agrees with the oracle."""

import asyncio
import os
import re
from dataclasses import replace
from functools import cache, partial
from hashlib import sha1
from itertools import count

import pytest
import redis
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from storymark import Conflict
from storymark.launcher.redis_server import embedded_redis
from storymark_backends.store import connection
from tests.by_hand import ByHand
from tests.oracle import Oracle, Version
from tests.support import all_memory, echo, in_redis, markers, settings_for

EXAMPLES = int(os.environ.get("STORYMARK_TEST_EXAMPLES", 25))
NAMES = ["Ann", "Bob", "Cy"]

picks = st.integers(0, 99)
witnesses = st.none() | st.lists(st.sampled_from(NAMES), unique=True)
views = st.sampled_from([["Ann"], ["Ann"], ["Ann"], ["Bob"], ["Ann", "Bob"], ["Bob", "Ann", "Cy"]])
questions = st.sampled_from([None, None, None, "Is the door shut?", "Is the lamp lit?"])


def repeats_everything(call):
    reply = echo(call)
    if call.job == "Facts":
        reply["facts"].reverse()  # The one that has every marker goes first, so that it is kept.
    if call.job == "Insights" and call.listed:
        reply["insights"][0]["replaces"] = 1
    return reply


class History(RuleBasedStateMachine):
    def __init__(self, it, raw, folder):
        super().__init__()
        self.it, self.raw, self.folder = it, raw, folder
        self.oracle, self.numbers = Oracle(), count()

    def pick(self, number, among):
        """Counts from the end, so that small numbers are the latest."""
        among = list(among)
        return among[-1 - number % len(among)] if among else None

    def story(self, number):
        return self.pick(number, self.oracle.logs)

    def new_event(self, id, owner, seen, question):
        marker = f"zq{next(self.numbers)}"
        sets = question and (question, f"{marker}set")
        version = Version(id, marker, None if seen is None else frozenset(seen), owner, sets)
        fields = {"text": f"A lantern shows {marker}.", "sets": sets and dict([sets])}
        return version, {**fields, "id": id, "witnesses": seen}

    @initialize()
    def begin(self):
        for name in NAMES[:2]:
            self.it.set_persona("root", name, "Watchful.")
            self.oracle.add("root")
        self.it.declare("root", "Ann", "What does the lantern show?")
        self.oracle.add("root")
        self.append(0, [(None, None)] * 3)

    @rule(s=picks, events=st.lists(st.tuples(witnesses, questions), min_size=1, max_size=9))
    def append(self, s, events):
        story = self.story(s)
        made = [self.new_event(f"e{next(self.numbers)}", story, *event) for event in events]
        self.it.append(story, [fields for _, fields in made])
        for version, _ in made:
            self.oracle.add(story, version)

    @rule(s=picks, seen=witnesses)
    def pin(self, s, seen):
        story = self.story(s)
        version, fields = self.new_event(f"p{next(self.numbers)}", story, seen, None)
        self.it.pin(story, [{key: value for key, value in fields.items() if key != "sets"}])
        self.oracle.add(story, replace(version, is_pin=True))

    @rule(s=picks, e=picks, seen=witnesses, question=questions, keep_text=st.booleans())
    def edit(self, s, e, seen, question, keep_text):
        story = self.story(s)
        if old := self.pick(e, (v for v in self.oracle.live(story).values() if not v.is_pin)):
            version, fields = self.new_event(old.id, old.owner, seen, question)
            if keep_text:
                version, fields = replace(old, seen=version.seen), {"witnesses": seen}
            self.it.edit(story, **{**fields, "id": old.id})
            if version != old:
                self.oracle.add(story, version)

    @rule(s=picks, e=picks, run=st.integers(1, 4))
    def retract(self, s, e, run):
        story = self.story(s)
        for _ in range(run):
            if version := self.pick(e, self.oracle.live(story).values()):
                (self.it.unpin if version.is_pin else self.it.retract)(story, version.id)
                self.oracle.retract(story, version)

    @rule(s=picks, e=picks)
    def erase(self, s, e):
        story = self.story(s)
        version = self.pick(e, self.oracle.latest(story).values())
        if not version or self.oracle.is_erased(version):
            return
        erase = (lambda *a: self.it.unpin(*a, erase=True)) if version.is_pin else self.it.erase
        if version.owner != story and version.owner in self.oracle.logs:
            with pytest.raises(Conflict):
                erase(story, version.id)
        else:
            erase(story, version.id)
            self.oracle.erase(story, version.id)

    @rule(s=picks, back=st.just(0) | picks)
    def fork(self, s, back):
        story, into = self.story(s), f"fork{next(self.numbers)}"
        at = self.pick(back, range(len(self.oracle.logs[story]) + 1))
        assert self.it.fork(story, into, at=at) == at
        self.oracle.logs[into] = self.oracle.logs[story][:at]

    @rule(s=picks)
    def delete(self, s):
        if len(self.oracle.logs) > 2:
            self.it.delete(story := self.story(s))
            del self.oracle.logs[story]

    @rule(s=picks, names=views, back=picks)
    def move(self, s, names, back):
        story, into, path = self.story(s), f"moved{next(self.numbers)}", self.folder / "export"
        self.it.export(story, path)
        self.it.restore(into, path)
        log = self.oracle.logs[story]
        self.oracle.logs[into] = [version and replace(version, owner=into) for version in log]
        self.oracle.erased |= {(into, v.id) for v in log if v and self.oracle.is_erased(v)}
        for at in {len(log), self.pick(back, range(len(log) + 1))}:
            here, there = (
                self.it.recall(s, names[0], audience=names[1:], as_of=at) for s in (story, into)
            )
            assert here.model_dump(exclude={"behind"}) == there.model_dump(exclude={"behind"})

    @rule(s=picks, everything=st.booleans())
    def rebuild(self, s, everything):
        self.it.rebuild(story := self.story(s), "Ann", everything=everything)
        self.oracle.add(story)

    @rule(s=picks, names=views, back=st.none() | picks, ask=st.booleans())
    def recall(self, s, names, back, ask):
        story = self.story(s)
        at = None if back is None else self.pick(back, range(len(self.oracle.logs[story]) + 1))
        query = "What does the lantern show? Is the door shut?" if ask else None
        recall = self.it.recall(story, names[0], query, audience=names[1:], as_of=at)
        listing = all_memory(self.it, story, names[0], audience=names[1:], as_of=at, limit=7)
        assert markers(recall.model_dump_json() + repr(listing)) <= self.oracle.markers(
            story, names, at
        )

        events = [version for version in self.oracle.view(story, names, at) if not version.is_pin]
        assert [markers(e.text) for e in recall.recent] == [{v.marker} for v in events[-10:]]
        state = dict(version.sets for version in events if version.sets)
        assert {b.question: b.answer for b in recall.bookmarks if b.certain} == state
        assert bool(recall.quotes) == bool(ask and events)

    @rule(s=picks, names=views, seen=witnesses, steps=st.integers(0, 12), undo=st.none() | picks)
    def take_a_turn(self, s, names, seen, steps, undo):
        """The usual order of things, which chance alone would seldom hit."""
        self.append(s, [(seen, None), (None, None)])
        self.recall(s, names, None, True)
        self.work(steps)
        if undo is not None:
            [self.erase, partial(self.retract, run=1)][undo % 2](s, undo // 2 % 4)
            self.work(1)
            self.recall(s, names, None, False)

    @rule(steps=st.integers(1, 6))
    def work(self, steps):
        for _ in range(steps):
            self.it.step()

    @rule()
    def embed_and_wipe(self):
        self.it.embed()
        self.it.wipe()

    @rule(s=picks, names=views)
    def sync(self, s, names):
        story, view = self.story(s), {"audience": names[1:]}
        self.it.drain()
        self.it.sync(story, names[0], **view)
        self.it.drain()
        held = self.oracle.view(story, names)
        listing = all_memory(self.it, story, names[0], **view, limit=7)
        facts = markers(" ".join(fact.text for fact in listing.facts))
        assert {version.marker for version in held} == facts
        assert markers(repr(listing)) <= self.oracle.markers(story, names)

        status, events = self.it.status(story), [v for v in held if not v.is_pin]
        live = [version.id for version in self.oracle.live(story).values() if not version.is_pin]
        assert [event.id for event in self.it.events(story, limit=1000)] == live
        assert (status.position, status.events) == (len(self.oracle.logs[story]), len(live))
        if events:
            [mine] = [
                v
                for v in status.views
                if [v.character.lower(), *v.audience] == [n.lower() for n in names]
            ]
            assert (mine.events, mine.covered, mine.failures) == (len(events), len(events), 0)

    def teardown(self):
        try:
            self.it.drain()
            while self.it.wipe():
                pass
            stored = in_redis(self.raw)
            for marker in markers(stored) - self.oracle.reached():
                at = re.search(rf"{marker}\b", stored).start()
                raise AssertionError(f"{marker} is left in {stored[max(0, at - 600) : at + 99]}")
            for story in self.oracle.logs:
                self.it.delete(story)
            while self.it.wipe():
                pass
            assert not self.raw.keys("storymark:story:*") + self.raw.keys("storymark:family:*")
        finally:
            self.raw.flushall()


def in_tiny_steps(monkeypatch):
    """Every batch is two long and every script stops at once, as they do in a huge story."""
    whole = connection._script

    @cache
    def tiny(name):
        def shrink(line):
            return line[1] + re.sub(r"\d+", "2", line[2])

        pattern = r"^(local [A-Z_, ]*(?:BATCH|BOUND)[A-Z_, ]*=)(.*)"
        source, changed = re.subn(pattern, shrink, whole(name)[0], flags=re.M)
        assert changed
        return source, sha1(source.encode()).hexdigest()

    monkeypatch.setattr(connection, "_script", tiny)


@pytest.mark.timeout(60 + 10 * EXAMPLES)
@pytest.mark.parametrize("tiny", [False, True], ids=["as shipped", "in tiny steps"])
def test_memory_agrees_with_the_oracle(tmp_path, own_model, monkeypatch, tiny):
    own_model.script = repeats_everything
    if tiny:
        in_tiny_steps(monkeypatch)
    base = settings_for(tmp_path, own_model, chunk_tokens=100, lease_seconds=600)
    with embedded_redis(base) as url, asyncio.Runner() as runner:
        it = ByHand(base.model_copy(update={"redis_url": url}), runner)
        try:
            run_state_machine_as_test(
                lambda: History(it, redis.Redis.from_url(url), tmp_path),
                settings=settings(
                    max_examples=EXAMPLES,
                    stateful_step_count=40,
                    phases=[Phase.generate],  # Shrinking one failure takes over five minutes.
                    suppress_health_check=list(HealthCheck),
                ),
            )
        finally:
            it.close()
