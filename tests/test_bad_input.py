import json

import httpx
import pytest

from storymark import Client, InvalidInput, NotFound, Unavailable

JSON = {"Content-Type": "application/json"}
CROWDED = {"text": "a", "witnesses": list(map(str, range(1000)))}


@pytest.mark.parametrize(
    ("path", "body", "status", "said"),
    [
        ("events", '{"events": [', 400, "not valid JSON"),
        ("events", b'{"events": "\xff"}', 400, "not valid JSON"),
        ("events", "[" * 100_000, 400, "not valid JSON"),
        ("events", "", 422, "body: this field is required"),
        ("events", '{"events": []}', 422, "events: List should have at least 1"),
        (
            "events",
            '{"events": [{"text": "ok"}, {"text": " "}]}',
            422,
            "events[1].text: must not be empty",
        ),
        (
            "events",
            '{"events": [{"text": "a", "witness": ["b"]}]}',
            422,
            "events[0].witness: unknown field",
        ),
        (
            "events",
            '{"events": [{"text": "a", "witnesses": "b"}]}',
            422,
            "witnesses: Input should be a valid list",
        ),
        ("events", '{"events": [{"text": "a", "actor": "b\\nc"}]}', 422, "actor: must be one line"),
        ("events", '{"events": [{"text": "\\ud800"}]}', 422, "events[0].text"),
        ("events", '{"events": [{"text": "%s"}]}' % ("a" * 32_001), 422, "at most 32000"),
        ("events", json.dumps({"events": [{"text": "a"}] * 1001}), 422, "at most 1000 items"),
        ("events", json.dumps({"events": [CROWDED] * 51}), 422, "50,000 witnesses in all"),
        ("events", " " * (8 * 2**20 + 1), 413, "8 MiB"),
        ("events?as_of=1", '{"events": [{"text": "a"}]}', 422, "as_of: unknown parameter"),
        ("retry", '{"all": true}', 422, "takes no body"),
        ("recall", '{"character": "a", "wait": 3601}', 422, "wait: Input should be less"),
        ("recall", "{}", 422, "character: this field is required"),
        ("recall", '{"character": "a", "wait": NaN}', 422, "wait"),
        ("recall", '{"character": "a", "audience": ""}', 422, "audience[0]: must not be empty"),
        ("characters/a/bookmarks", '{"question": "b", "type": "mood"}', 422, "'state', 'behavior'"),
        ("nowhere", "{}", 404, "no such path"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_request_names_its_cause_and_stores_nothing(story, url, path, body, status, said):
    response = httpx.post(f"{url}/v1/stories/{story.name}/{path}", content=body, headers=JSON)
    assert response.headers["content-type"] == "application/problem+json"
    assert response.status_code == response.json()["status"] == status
    assert said in response.json()["detail"]
    with pytest.raises(NotFound):
        story.events()


def test_a_body_that_is_not_marked_as_json_is_refused(url):
    response = httpx.post(f"{url}/v1/stories/a/events", data={"events": "[]"})
    assert response.status_code == 415
    assert "Content-Type: application/json" in response.json()["detail"]


@pytest.mark.parametrize(
    "headers", [{"Host": "rebound.example"}, {"Origin": "https://site.example"}]
)
def test_another_sites_page_is_refused(url, headers):
    assert httpx.get(f"{url}/v1/stories", headers=headers).status_code == 403
    assert httpx.get(f"{url}/v1/stories", headers={"Origin": url}).status_code == 200


def test_the_client_names_a_fault_before_it_sends(client):
    with pytest.raises(InvalidInput, match="story: is part of a URL"):
        client.append("a/b", [{"text": "x"}])


def test_the_client_says_when_nothing_is_listening(closed_port):
    with pytest.raises(Unavailable, match="storymark serve"):
        Client(f"127.0.0.1:{closed_port}").health()
