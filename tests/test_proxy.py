"""The proxy as an OpenAI client sees it."""

import secrets
import threading

import httpx
import openai
import pytest

from benchmarks.scripted import Raw, streamed
from tests.chat_app import ChatApp, assistant, fresh_reply, last_chat, memory_in, system, user
from tests.support import echo, filler, script, until

TOOL = {"type": "function", "function": {"name": "roll", "parameters": {"type": "object"}}}
ROLL = {"id": "1", "type": "function", "function": {"name": "roll", "arguments": "{}"}}


@pytest.fixture
def app(url, client, story):
    story.extend([{"text": "The key is in the zqwell."}, *filler(12)])
    app = ChatApp(url, client, story=story.name, character="Mira")
    app.story = story
    return app


def ask(app, *messages, **options):
    messages = messages or [system("You keep an inn."), user("Where is the key?")]
    return app.openai.chat.completions.create(model="scripted", messages=messages, **options)


def test_the_official_client_gets_memory_streaming_or_not(app):
    assert ask(app).choices[0].message.content == "I recall zqwell."
    parts = ask(app, user("And where is the key now?"), stream=True)
    assert [part.choices[0].delta.content for part in parts] == ["I", " recall", " zqwell.", None]
    assert app.logged[-4:] == [
        "Where is the key?",
        "I recall zqwell.",
        "And where is the key now?",
        "I recall zqwell.",
    ]
    assert [model.id for model in app.openai.models.list()] == ["scripted"]


def test_memory_goes_late_within_its_budget_and_the_rest_goes_unchanged(app, model):
    app.story.extend([{"text": f"The key, {n}: " + "rain " * 200} for n in range(30)])
    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    parts = [{"type": "text", "text": "Where is the key?"}, picture]
    sent = [system("Card."), user("Hi."), assistant("Hello."), user(parts), system("Be brief.")]
    options = {"temperature": 0.3, "stop": ["\n"], "tools": [TOOL], "seed": 2**62}
    ask(app, *sent, **options, extra_body={"min_p": 0.1})
    memory = memory_in(model)
    expected = [*sent[:3], system(memory), *sent[3:]]
    assert last_chat(model) == {"model": "scripted", "messages": expected, "min_p": 0.1, **options}
    assert 3000 < len(memory) <= 3 * 1500
    assert "Hello." not in memory
    assert app.logged[-2] == "Where is the key?"


def test_tool_calls_and_thinking_pass_through_and_are_not_logged(app, model):
    called = {"role": "assistant", "content": None, "tool_calls": [ROLL]}
    choice = {"index": 0, "message": called, "finish_reason": "tool_calls"}
    model.script = script(Chat=Raw(200, {"choices": [choice]}))
    assert ask(app, user("Roll."), tools=[TOOL]).choices[0].message.tool_calls[0].id == "1"
    model.script = script(Chat="<think>Hm.</think>A six.")
    result = {"role": "tool", "tool_call_id": "1", "content": "6"}
    reply = ask(app, user("Roll."), called, result, tools=[TOOL])
    assert reply.choices[0].message.content == "<think>Hm.</think>A six."
    assert app.logged[13:] == ["Roll.", "A six."]


@pytest.mark.parametrize("stream", [False, True])
def test_an_error_passes_through_and_the_line_is_logged_once(app, model, stream):
    error = {"message": "Slow down.", "code": "rate_limit_exceeded"}
    model.script = script(Chat=Raw(429, {"error": error}, {"Retry-After": "7"}))
    with pytest.raises(openai.RateLimitError) as raised:
        ask(app, stream=stream)
    assert (raised.value.body, raised.value.response.headers["retry-after"]) == (error, "7")
    model.script = echo
    ask(app)
    assert app.logged[13:] == ["Where is the key?", "I recall zqwell."]


@pytest.mark.parametrize("end", [[], [{"error": {"message": "Overloaded."}}, "[DONE]"]])
def test_a_stream_that_breaks_off_is_not_logged(app, model, end):
    model.script = script(Chat=lambda call: Raw(200, iter([next(streamed(["Half"])), *end])))
    body = {"messages": [user("Hi.")], "stream": True}
    headers = {"X-Storymark-Story": app.story.name}
    response = httpx.post(f"{app.url}/v1/chat/completions", json=body, headers=headers)
    assert "Half" in response.text
    assert app.logged[13:] == ["Hi."]


def test_a_caller_that_hangs_up_leaves_no_half_reply_and_the_model_is_let_go(app, model):
    let_go = threading.Event()

    def endless():
        try:
            while True:
                yield "more "
        finally:
            let_go.set()

    model.script = script(Chat=lambda call: Raw(200, streamed(endless())))
    with ask(app, stream=True) as stream:
        next(stream)
    assert let_go.wait(60)
    assert app.logged[13:] == ["Where is the key?"]


def test_a_reply_that_a_reroll_has_overtaken_is_not_logged(app, model):
    release = threading.Event()

    def slow():
        yield "Old"
        release.wait()

    model.script = script(Chat=lambda call: Raw(200, streamed(slow())))
    old = ask(app, stream=True)
    model.script = script(Chat="New.")
    ask(app)
    release.set()
    assert next(old).choices[0].delta.content == "Old"
    list(old)
    assert app.logged[13:] == ["Where is the key?", "New."]


@pytest.mark.parametrize(
    ("said", "has_memory"),
    [("Conversation roles must alternate", True), ("This exceeds the context size", False)],
)
def test_a_server_that_refuses_the_added_message_still_answers(app, model, said, has_memory):
    def strict(call):
        refused = len(call.body["messages"]) > 2 or (call.tokens > 20 and not has_memory)
        return Raw(400, {"error": {"message": said}}) if refused else echo(call)

    model.script = script(Chat=strict)
    assert ("zqwell" in ask(app).choices[0].message.content) == has_memory


def test_names_in_headers_may_be_in_any_script(url, client, model):
    model.script, word = script(Chat=fresh_reply), secrets.token_hex(4)
    headers = {"X-Storymark-Story": f"여관 {word}".encode(), "X-Storymark-Character": "Zo%C3%AB"}
    httpx.post(f"{url}/v1/chat/completions", json={"messages": [user("Hi.")]}, headers=headers)
    assert [event.actor for event in client.events(f"여관 {word}")] == ["User", "Zoë"]


@pytest.mark.parametrize(
    ("headers", "messages", "cause"),
    [
        ({"story": "{{char}}"}, [user("Hi.")], "x-storymark-story: still holds a macro"),
        ({"story": "a/b"}, [user("Hi.")], "cannot hold '/'"),
        ({}, [], "messages"),
        ({}, [{"role": "user", "content": 7}], "messages[0].content"),
    ],
)
def test_bad_input_is_refused_where_a_chat_app_shows_it(url, client, headers, messages, cause):
    with pytest.raises(openai.UnprocessableEntityError) as raised:
        ChatApp(url, client, **headers).post(messages)
    assert cause in raised.value.body["message"]


def test_a_chat_counts_against_the_overall_cap_alone(app):
    before = app.client.health().tokens_today
    ask(app, system("word " * 60_000), user("Hi."))
    until(lambda: app.client.health().tokens_today - before > 70_000)
    assert app.story.status().tokens_today < 70_000


def test_a_server_that_is_pointed_at_a_proxy_is_told_so(deploy, url):
    with deploy(base_url=f"{url}/v1") as story:
        story.say("Rain.")
        story.recall("Mira")
        until(lambda: "set to call itself" in (story.recall("Mira").degraded or ""))


def test_half_an_emoji_is_taken(app):
    body = rb'{"messages": [{"role": "user", "content": "Hi \ud83d"}]}'
    headers = {"X-Storymark-Story": app.story.name, "Content-Type": "application/json"}
    assert httpx.post(f"{app.url}/v1/chat/completions", content=body, headers=headers).is_success
    assert app.logged[13] == "Hi ?"
