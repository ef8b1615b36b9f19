"""A chat app that sends its requests in the shapes that SillyTavern 1.19 does."""

import secrets
from urllib.parse import unquote

import openai

from tests.support import Story, markers

MAIN = "Write Mira's next reply in a fictional chat between Mira and Jory."
CONTINUE = "[Continue your last message without repeating its original content.]"
GREETING = "Welcome to the inn, traveller. Sit down by the fire, and tell me of the road."


def system(text, **more):
    return {"role": "system", "content": text, **more}


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def fresh_reply(call):
    return f"Well now, {secrets.token_hex(4)}."


class ChatApp:
    def __init__(self, url, client, greeting=GREETING, key="none", **headers):
        self.url, self.client, self.headers = url, client, headers
        named = {f"X-Storymark-{name.title()}": value for name, value in headers.items()}
        http = openai.DefaultHttpxClient(trust_env=False, verify=False)
        self.openai = openai.OpenAI(
            base_url=f"{url}/v1",
            api_key=key,
            default_headers=named,
            max_retries=0,
            http_client=http,
        )
        self.history = [assistant(greeting)] if greeting else []
        self.card, self.window, self.story = "Mira keeps the inn.", 10**6, None

    def prompt(self, *after):
        examples = [
            system("[Example Chat]"),
            system("Any zqexample?", name="example_user"),
            system("One zqexample.", name="example_assistant"),
        ]
        start = [system(MAIN), system(self.card), *examples, system("[Start a new Chat]")]
        return [*start, *self.history[-self.window :], *after]

    def post(self, messages, **options):
        create = self.openai.chat.completions.with_raw_response.create
        response = create(model="scripted", messages=messages, stream=True, **options)
        if name := response.headers.get("x-storymark-story"):
            self.story = Story(self.client, unquote(name))
        return "".join(part.choices[0].delta.content or "" for part in response.parse())

    def generate(self, *after):
        self.history.append(assistant(self.post(self.prompt(*after))))

    def send(self, *texts):
        for text in texts:
            self.history.append(user(text))
            self.generate()

    def reroll(self):
        self.history.pop()
        self.generate()

    def go_on(self):
        more = self.post(self.prompt(system(CONTINUE)))
        self.history[-1] = assistant(f"{self.history[-1]['content']} {more}")

    def edit(self, at, text):
        self.history[at] = {**self.history[at], "content": text}

    def branch(self, length):
        other = ChatApp(self.url, self.client, **self.headers)
        other.history, other.window = self.history[:length], self.window
        return other

    @property
    def said(self):
        return [message["content"] for message in self.history]

    @property
    def logged(self):
        return [event.text for event in self.story.events(limit=1000)]


def last_chat(model):
    return next(call for call in model.calls[::-1] if call.job == "Chat").body


def memory_in(model):
    """What was added to the last prompt."""
    added = [m["content"] for m in last_chat(model)["messages"] if m["role"] == "system"]
    return "".join(text for text in added if text.startswith("What "))


def remembered(model):
    return markers(memory_in(model))
