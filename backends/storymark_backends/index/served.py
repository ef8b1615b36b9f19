"""An embedder behind an OpenAI-compatible endpoint."""

import itertools
import time
from collections.abc import Sequence
from typing import Self

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from storymark_backends.index.embedder import pack, unpack
from storymark_backends.model.endpoint import Endpoint, TimedOut
from storymark_backends.settings import Settings
from storymark_backends.store.feed import Feed
from storymark_schemas.errors import Faltered, StorymarkError, Unavailable, UnusableReply

# A server may serve any model under any name, so a model is known by its vector for this.
SAMPLE = "The innkeeper hid the brass key in the well."
SAME_MODEL = 0.98

LONGEST_TEXT = 1500
"""In characters: within the 512 tokens at which many embedders stop."""
QUERY_SECONDS, BATCH_SECONDS, REST_SECONDS = 2, 60, 5


class _Embedding(BaseModel):
    index: int = 0
    embedding: list[FiniteFloat] = Field(min_length=1)


class _Embeddings(BaseModel):
    data: list[_Embedding]


class Served:
    def __init__(self, settings: Settings, name: str) -> None:
        url, key = settings.embedder_url, settings.embedder_api_key
        variables = "STORYMARK_EMBEDDER", "STORYMARK_EMBEDDER_URL", "STORYMARK_EMBEDDER_API_KEY"
        if not url:  # The model's key goes only to the model's server.
            url, key = settings.base_url, key or settings.api_key
        self._endpoint = Endpoint(f"The embedder {name}", url, key, variables)
        self._name, self._sample, self._resting_until = name, b"", 0.0
        self.id, self.size = name, 0
        self.failure: str | None = None

    @classmethod
    async def open(cls, settings: Settings, name: str, feed: Feed) -> Self:
        """If its server is down, it is taken to be the model that last had its name."""
        self = cls(settings, name)
        try:
            sample = await self.sample()
        except Unavailable:
            if not (last := await feed.last_embedder(name)):
                raise
            self.id, self._sample = last
        else:
            for number in itertools.count(1):
                self.id = f"{name} ({number})"
                self._sample = await feed.register_embedder(self.id, sample)
                if self._is_same(sample):
                    break
            await feed.note_last_embedder(name, self.id)
        self.size = len(self._sample)
        return self

    def can_read(self, text: str) -> bool:
        return True

    async def sample(self) -> bytes:
        try:
            return (await self._embed([SAMPLE], BATCH_SECONDS, private=False))[0]
        except StorymarkError as error:
            raise Unavailable(str(error)) from error

    async def documents(self, texts: Sequence[str]) -> list[bytes | None]:
        if not texts:
            return []
        if not self._is_same(await self.sample()):
            raise self._changed()
        try:
            return list(await self._embed(texts, BATCH_SECONDS))
        except UnusableReply:
            if len(texts) == 1:
                await self.sample()  # It is the text's fault only if the server still works.
                return [None]
        half = len(texts) // 2
        return await self.documents(texts[:half]) + await self.documents(texts[half:])

    async def query(self, text: str) -> bytes | None:
        """A recall goes on by words alone while the server fails, without waiting on it again."""
        if time.monotonic() < self._resting_until:
            return None
        try:
            [vector], self.failure = await self._embed([text], QUERY_SECONDS), None
        except (Unavailable, TimedOut) as error:
            self.failure, self._resting_until = str(error), time.monotonic() + REST_SECONDS
        except UnusableReply as error:
            self.failure = str(error)
        else:
            return vector
        return None

    async def aclose(self) -> None:
        await self._endpoint.close()

    async def _embed(
        self, texts: Sequence[str], seconds: float, *, private: bool = True
    ) -> list[bytes]:
        # No `dimensions`, which many servers refuse.
        body = {"model": self._name, "input": [text[:LONGEST_TEXT] for text in texts]}
        reply = await self._endpoint.post("/embeddings", body, seconds, private=private)
        try:
            data = sorted(_Embeddings.model_validate(reply).data, key=lambda item: item.index)
        except ValidationError:
            data = []
        if len(data) != len(texts):
            raise Faltered(f"{self._endpoint.where} did not give one vector for each text.")
        if self.size and any(len(item.embedding) != self.size for item in data):
            raise self._changed()
        return [pack(item.embedding) for item in data]

    def _is_same(self, sample: bytes) -> bool:
        a, b = np.array(unpack(sample)), np.array(unpack(self._sample))
        return len(a) == len(b) and bool(a @ b >= SAME_MODEL * np.sqrt((a @ a) * (b @ b)))

    def _changed(self) -> Unavailable:
        return Unavailable(
            f"{self._endpoint.where} is now another model. Restart Storymark, which then embeds "
            "everything again."
        )
