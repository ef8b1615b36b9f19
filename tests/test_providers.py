"""Each way in which model servers differ: the right memory, or a cause and then a mending."""

import json
import time
from email.utils import formatdate

import pytest

from benchmarks.scripted import Call, Raw
from storymark_backends.model.completion import Completion
from storymark_backends.model.gateway import Greeting
from storymark_schemas.errors import UnusableReply
from tests.support import calls, echo, filler, until

LINE = "Tom hides the zqkey."


def error(status, message, headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers or {})


def completion(content, finish="stop", usage=None, **message):
    choice = {"message": {"content": content, **message}, "finish_reason": finish}
    return Raw(200, {"choices": [choice], "usage": usage})


def format_of(call):
    return call.body.get("response_format", {}).get("type", "text")


def refusing_formats(status, *formats):
    def server(call):
        if format_of(call) in formats:
            return error(status, "This is unavailable now.")
        assert "json" in json.dumps(call.body["messages"]).lower()
        return echo(call)

    return server


def reasoning_model(call):
    if "max_tokens" in call.body:
        said = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        return error(400, said, param="max_tokens", code="unsupported_parameter")
    if "temperature" in call.body:
        return error(400, "Only 1 will do.", param="temperature", code="unsupported_value")
    return echo(call) if call.body["max_completion_tokens"] else "No limit was set."


def wrapped(pattern):
    return lambda call: pattern.replace("REPLY", json.dumps(echo(call)))


DRAFT = 'Perhaps {"facts": [{"text": "zqthought", "lines": [1]}]}.'
WORKING = {
    "JSON mode only": refusing_formats(400, "json_schema"),
    "JSON mode only, by 422": refusing_formats(422, "json_schema"),
    "text only": refusing_formats(400, "json_schema", "json_object"),
    "no JSON mode": refusing_formats(400, "json_object"),
    "refused parameters": reasoning_model,
    "think tags and a fence": wrapped(f"<think>{DRAFT}</think>\n```json\nREPLY\n```"),
    "thinking in a field": lambda call: completion(
        json.dumps(echo(call)), reasoning=DRAFT, reasoning_content=DRAFT
    ),
    "content in parts": lambda call: completion(
        [{"type": "thinking", "text": DRAFT}, {"type": "text", "text": json.dumps(echo(call))}]
    ),
    "a cached prefix left out of the count": lambda call: completion(
        json.dumps(echo(call)), usage={"prompt_tokens": len(call.task.split()) + 510}
    ),
}


@pytest.mark.parametrize("server", WORKING)
def test_a_server_that_differs_gives_the_right_memory(deploy, own_model, server):
    own_model.script = WORKING[server]
    with deploy() as story:
        story.set_persona("Mira", "Kind.")
        story.say(LINE)
        recall = story.settled("Mira")
        assert LINE in [fact.text for fact in recall.facts]
        assert (recall.bookmarks[0].answer, recall.degraded) == ("zqkey", None)
        assert recall.insights
        assert "zqthought" not in recall.model_dump_json()

        own_model.calls.clear()
        story.say("Tom finds a zqlamp.")
        story.settled("Mira")
        assert [len(calls(own_model, job)) for job in ("Proposal", "Facts")] == [1, 1], "it learns"


@pytest.mark.parametrize(
    ("content", "greeting"),
    [
        ('<think>{"greeting": "draft"}</think>{"greeting": "hi"}', "hi"),
        ('{"greeting": "draft"} or so.</think>\n{"greeting": "hi"}', "hi"),
        ('<think>I should greet.\n{"greeting": "hi"}', "hi"),
        ('Here it is:\n```\n{ "greeting": "hi" }\n```\nAnything else?', "hi"),
        ('{"greeting": "a </think> } in a line"}', "a </think> } in a line"),
        ('<think>{"greeting": "draft"}</think>', None),
        ('<think>{"greeting": "draft"} But no, wait', None),
        ('{"greeting": "h', None),
        ('{"a":' * 5000 + "}", None),
    ],
)
def test_a_reply_is_found_after_its_thinking_and_never_in_it(content, greeting):
    reply = Completion(**completion(content).body)
    if greeting:
        assert reply.parse(Greeting, "It").greeting == greeting
    else:
        with pytest.raises(UnusableReply):
            reply.parse(Greeting, "It")


DOWN = {
    "out of credit": [
        error(429, "Pay.", type="insufficient_quota", code="credit_balance_exhausted"),
        error(402, "Pay."),
        error(200, "Pay.", code=402),
    ],
    "rate limit": [error(429, "Slow down.")],
    "401: No. Check OPENAI_API_KEY": [error(401, "No.")],
    "400: No.": [error(400, "No.")],
    "503: Loading.": [error(503, "Loading.")],
    "502: Upstream.": [error(200, "Upstream.", code=502)],
    "not in JSON": [Raw(200, "A web page.")],
}


@pytest.mark.parametrize(("cause", "reply"), [(c, r) for c, all in DOWN.items() for r in all])
def test_a_server_that_is_down_pauses_calls_and_nothing_is_missing_afterwards(
    deploy, own_model, empty_redis, cause, reply
):
    own_model.script = lambda call: reply
    with deploy() as story:
        story.say(LINE)
        story.recall("Mira")
        until(lambda: empty_redis.exists("storymark:model:paused"))
        assert cause in story.recall("Mira").degraded
        assert cause in story.client.health().degraded
        own_model.script = echo
        if cause == "out of credit":
            assert empty_redis.pexpire("storymark:model:paused", 100, lt=True)
        recall = story.settled("Mira")
        assert (LINE in [fact.text for fact in recall.facts], recall.degraded) == (True, None)
        assert story.status().views[0].failures == 0


@pytest.mark.parametrize(
    "headers",
    [
        lambda: {"Retry-After": "90.5"},
        lambda: {"Retry-After": formatdate(time.time() + 91, usegmt=True)},
        lambda: {"retry-after-ms": "90500", "Retry-After": "1"},
    ],
    ids=["seconds", "date", "milliseconds"],
)
def test_retry_after_holds_for_every_story_until_a_retry_is_asked_for(
    deploy, own_model, empty_redis, headers
):
    own_model.script = lambda call: error(429, "Later.", headers())
    with deploy() as story:
        story.say(LINE)
        story.recall("Mira")
        until(lambda: empty_redis.exists("storymark:model:paused"))
        assert 80 < empty_redis.ttl("storymark:model:paused") <= 91
        own_model.script = echo
        other = story.branch("other")
        assert other.recall("Mira", wait=0.3).pending
        assert len(own_model.calls) == 1
        story.client.retry()
        assert other.settled("Mira").facts


UNUSABLE = {
    "empty reply": completion("   "),
    "cut off": completion('{"facts": [', "length"),
    "STORYMARK_REPLY_TOKENS": completion(None, "length", reasoning="Hmm."),
    "no whole JSON": completion("Gladly!"),
    "facts: this field is required": completion('{"fact": []}'),
    "answered 500.": error(500, "zqkey broke me"),
    "longer than its context": error(500, "No.", type="exceed_context_size_error"),
}


@pytest.mark.parametrize("cause", UNUSABLE)
def test_a_step_that_keeps_failing_is_set_aside_with_its_cause_until_a_retry(
    deploy, own_model, cause
):
    own_model.script = lambda call: UNUSABLE[cause] if call.job == "Facts" else echo(call)
    with deploy() as story:
        story.say(LINE)
        assert not story.settled("Mira").facts
        [step] = story.status().views[0].set_aside
        assert (step.step, step.positions, story.client.health().set_aside) == ("facts", (1, 1), 1)
        assert cause in step.cause
        assert "zqkey" not in step.cause
        assert len(calls(own_model, "Facts")) == 3 + ("context" in cause)

        own_model.script = echo
        assert story.retry() == 1
        assert LINE in [fact.text for fact in story.settled("Mira").facts]
        assert (story.status().views[0].set_aside, story.client.health().set_aside) == ([], 0)


def test_an_outage_uses_up_no_tries(deploy, own_model, empty_redis):
    own_model.script = lambda call: error(503, "Loading.")
    with deploy() as story:
        story.say(LINE)
        story.recall("Mira")
        until(lambda: empty_redis.exists("storymark:model:paused"))
        empty = iter(["", ""])
        own_model.script = lambda call: next(empty, echo(call))
        assert story.settled("Mira").bookmarks
        assert story.status().views[0].failures == 0


def test_no_line_is_blamed_when_a_server_refuses_everything(deploy, own_model, empty_redis):
    own_model.script = lambda call: echo(call) if len(own_model.calls) == 4 else error(400, "No.")
    with deploy() as story:
        story.say(LINE)
        story.recall("Mira")
        until(lambda: empty_redis.exists("storymark:model:paused"))
        assert (own_model.calls[3].job, story.status().views[0].set_aside) == ("Greeting", [])


def test_a_prompt_that_alone_is_always_rate_limited_is_set_aside(deploy, own_model, empty_redis):
    own_model.script = lambda call: error(429, "No.") if call.job == "Facts" else echo(call)
    with deploy() as story:
        story.say(LINE)
        story.recall("Mira")

        def hurried():
            empty_redis.delete("storymark:model:paused")
            return story.status().views[0].set_aside

        assert "rate limit" in until(hurried)[0].cause
        assert len(calls(own_model, "Facts")) == 6 + 3


def test_a_long_event_in_one_story_leaves_the_others_their_room_to_reply(deploy, own_model):
    own_model.script = overflowing(error(500, "Too big.", type="exceed_context_size_error"))
    with deploy() as story:
        story.say("word " * 6000)
        assert story.settled("Mira").facts
        assert {call.body["max_tokens"] for call in own_model.calls} == {4000}


def counting_the_reply(call):
    said = "The maximum context length is 2000 tokens, with those in the completion."
    return error(400, said) if call.tokens + call.body["max_tokens"] > 2000 else echo(call)


def truncating(limit):
    def server(call):
        messages = call.body["messages"]
        over = max(0, call.tokens - limit) * 4
        read = Call({**call.body, "messages": [*messages[:-1], {"content": call.task[over:]}]})
        return completion(json.dumps(echo(read)), usage={"prompt_tokens": min(call.tokens, limit)})

    return server


def overflowing(reply):
    return lambda call: reply if call.tokens > 1200 else echo(call)


@pytest.mark.parametrize(
    "server",
    [
        truncating(2048),
        truncating(1200),
        overflowing(error(500, "Too big.", type="exceed_context_size_error", n_ctx=1200)),
        counting_the_reply,
        overflowing(error(429, "Request too large for this model on tokens per min.")),
    ],
    ids=["silently at 2048", "silently at 1200", "llama.cpp", "vLLM", "a limit on tokens a minute"],
)
def test_a_short_context_loses_no_line(deploy, own_model, server):
    own_model.script = server
    with deploy(chunk_tokens=4000) as story:
        story.extend([{"text": LINE}, *filler(300)])
        facts = story.synced("Mira").facts
        [view] = story.status().views
        assert (LINE in [fact.text for fact in facts], view.covered, view.failures) == (
            True,
            301,
            0,
        )


def test_a_call_that_times_out_is_named_and_counts_against_the_cap(deploy, own_model):
    own_model.script = lambda call: time.sleep(1) if call.job == "Facts" else echo(call)
    with deploy(model_timeout=0.4) as story:
        story.say(LINE)
        story.settled("Mira")
        status = story.status()
        assert "STORYMARK_MODEL_TIMEOUT" in status.views[0].set_aside[0].cause
        assert status.tokens_today >= sum(call.tokens for call in own_model.calls) - 10


def test_a_model_that_always_answers_rubbish_gets_a_bounded_number_of_calls(deploy, own_model):
    own_model.script = lambda call: "Rubbish."
    with deploy(chunk_tokens=200) as story:
        story.extend(filler(500))
        story.sync("Mira")
        until(lambda: not story.client.health().due)
        assert [call.job for call in own_model.calls] == ["Proposal"] * 3 + ["Facts"] * 15
        for _ in range(3):
            assert "did not reply as asked" in story.settled("Mira").degraded
        assert len(own_model.calls) == 18
        steps = {(s.step, s.positions) for s in story.status().views[0].set_aside}
        assert steps == {("propose", None), ("facts", (1, 500))}

        own_model.script = echo
        assert story.client.retry() == 2
        until(lambda: not story.client.health().due)
        [view] = story.status().views
        assert (view.covered, view.set_aside, len(calls(own_model, "Proposal"))) == (500, [], 4)
