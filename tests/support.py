import re
import time
from functools import partial

from storymark_backends.settings import Settings

MARKER = re.compile(r"\bzq[a-z0-9]+")
WAIT = 60


def markers(text):
    return set(MARKER.findall(text))


def known(reply):
    return markers(reply.model_dump_json())


def echo(call):
    """A model that repeats every marker word it is shown, wherever it can."""
    shown = " ".join(sorted(markers(call.task)))
    match call.job:
        case "Proposal":
            new = [{"question": f"What of {shown}?", "type": "state", "from": None}]
            return {"reuse": list(call.listed)[:2], "new": new if shown else []}
        case "Answers":
            answer = {"answer": shown or None, "lines": list(call.lines)}
            return {"answers": [answer] * len(call.questions)}
        case "Facts":
            facts = [{"text": text, "lines": [n]} for n, text in call.lines.items()]
            everything = {"text": f"All of {shown}", "lines": list(call.lines)}
            return {"facts": facts + [everything] * bool(shown)}
        case "Insights":
            text = f"I wonder about {shown or next(iter(call.lines.values()))}"
            return {"insights": [{"facts": list(call.lines), "text": text, "replaces": None}]}
        case "Chat":
            return f"I recall {' '.join(sorted(markers(str(call.body)))) or 'nothing'}."
    return {"greeting": "hello"}


def calls(model, job):
    return [call for call in model.calls if call.job == job]


def last_match(call):
    """Answers each question with the last line that holds the question's last word."""
    answers = []
    for question in call.questions:
        word = question.rstrip("?").split()[-1]
        found = [(n, text) for n, text in call.lines.items() if word in text]
        answers.append(
            {"answer": found[-1][1] if found else None, "lines": [n for n, _ in found[-1:]]}
        )
    return {"answers": answers}


def script(**jobs):
    """A model that proposes nothing and finds nothing, but for the jobs given."""
    jobs = {
        "Proposal": {"reuse": [], "new": []},
        "Answers": last_match,
        "Facts": {"facts": []},
        "Insights": {"insights": []},
        "Greeting": echo,
        "Chat": echo,
        **jobs,
    }
    return lambda call: jobs[call.job](call) if callable(jobs[call.job]) else jobs[call.job]


def proposing(*questions, type="state", source=None):
    return {"reuse": [], "new": [{"question": q, "type": type, "from": source} for q in questions]}


def until(condition, seconds=WAIT):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.01)
    return value


def all_memory(client, story, character, **options):
    whole = page = client.memory(story, character, **options)
    while page.next:
        page = client.memory(story, character, after=page.next, **options)
        for kind in ("bookmarks", "insights", "facts"):
            getattr(whole, kind).extend(getattr(page, kind))
    return whole


def in_redis(connection):
    """Every key, field and value, as one text."""
    reads = {
        b"string": ["GET"],
        b"hash": ["HGETALL"],
        b"set": ["SMEMBERS"],
        b"zset": ["ZRANGE", 0, -1],
        b"list": ["LRANGE", 0, -1],
        b"stream": ["XRANGE", "-", "+"],
        b"none": ["EXISTS"],
    }
    found = []
    for key in connection.scan_iter(count=1000):
        command, *rest = reads[connection.type(key)]
        value = connection.execute_command(command, key, *rest)
        # A vector's bytes can spell anything.
        found.append((key, list(value) if b":vectors:" in key and value else value))
    return repr(found)


def filler(count, start=0):
    return [
        {"text": f"A cart of turnips rolls by, number {n}."} for n in range(start, start + count)
    ]


def settings_for(folder, model=None, /, **more):
    """Settings that owe nothing to the developer's environment, but for its download cache."""
    values = {
        name: field.get_default(call_default_factory=True)
        for name, field in Settings.model_fields.items()
    }
    values |= {"data_dir": folder, "cache_dir": Settings().cache_dir}
    values |= {"pass_interval": 0, "drain_seconds": 1}  # Their own tests set them.
    if model:
        values |= {"model": "scripted", "base_url": model.url}
    return Settings.model_construct(**values | more)


class Story:
    """A client that is bound to one story."""

    def __init__(self, client, name):
        self.client, self.name = client, name

    def __getattr__(self, method):
        return partial(getattr(self.client, method), self.name)

    def say(self, text, actor=None, witnesses=None, **more):
        return self.append([{"text": text, "actor": actor, "witnesses": witnesses, **more}]).ids[0]

    def extend(self, events):
        for start in range(0, len(events), 1000):
            self.append(events[start : start + 1000])

    def branch(self, suffix, **options):
        self.fork(f"{self.name} {suffix}", **options)
        return Story(self.client, f"{self.name} {suffix}")

    def synced(self, character):
        self.sync(character)
        self.settled(character)
        return all_memory(self.client, self.name, character, limit=1000)

    def settled(self, character, query=None, **options):
        recall = self.recall(character, query, wait=WAIT, **options)
        assert not recall.pending, (recall.degraded, self.client.health())
        return recall

    def bookmark(self, character, question):
        [found] = [b for b in self.settled(character).bookmarks if b.question == question]
        return found
