"""Settings, from the environment or a `.env` file. `docs/running.md` describes each."""

from pathlib import Path
from typing import NamedTuple, Self

import platformdirs
from pydantic import Field, HttpUrl, SecretStr, TypeAdapter, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from storymark_schemas.errors import InvalidInput

LOCAL = "local"

_HTTP_URL = TypeAdapter(HttpUrl)


class Address(NamedTuple):
    url: str | None
    key: SecretStr | None


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="STORYMARK_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_parse_none_str="",
        extra="ignore",
    )

    data_dir: Path = Field(default_factory=lambda: platformdirs.user_data_path("storymark"))
    cache_dir: Path = Field(default_factory=lambda: platformdirs.user_cache_path("storymark"))
    redis_url: str | None = None
    compact_redis: bool = False
    qdrant_url: HttpUrl | None = None
    qdrant_api_key: SecretStr | None = None

    model: str | None = None
    local_model: str = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
    api_key: SecretStr | None = Field(None, validation_alias="OPENAI_API_KEY")
    base_url: str | None = Field(None, validation_alias="OPENAI_BASE_URL")
    model_timeout: float = Field(180, gt=0)

    chat_model: str | None = None
    chat_url: str | None = None
    chat_api_key: SecretStr | None = None
    chat_memory_tokens: int = Field(1500, ge=1)
    replies_first: bool = False

    embedder: str | None = None
    embedder_url: str | None = None
    embedder_api_key: SecretStr | None = None

    chunk_tokens: int = Field(2000, ge=100)
    reply_tokens: int = Field(4000, ge=100)
    questions_per_call: int = Field(8, ge=1)
    mentions_only: bool = False
    passes_at_once: int = Field(4, ge=1)
    lease_seconds: float = Field(30, ge=1)
    drain_seconds: float = Field(20, ge=0)

    tokens_per_day: int = Field(20_000_000, ge=0, le=10**13)
    story_tokens_per_day: int = Field(2_000_000, ge=0, le=10**13)
    calls_at_once: int = Field(16, ge=1)
    pass_interval: float = Field(2, ge=0, le=86_400)

    @field_validator("data_dir", "cache_dir")
    @classmethod
    def _absolute(cls, path: Path) -> Path:
        return path.expanduser().absolute()

    @field_validator("base_url", "chat_url", "embedder_url")
    @classmethod
    def _url(cls, url: str | None) -> str | None:
        return url and str(_HTTP_URL.validate_python(url))

    @field_validator("api_key", "chat_api_key", "embedder_api_key", "qdrant_api_key")
    @classmethod
    def _fit_for_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        plain = key.get_secret_value().strip() if key else ""
        if not (plain.isascii() and plain.isprintable()):
            raise ValueError("holds a character that no key has, such as a curly quote")
        return SecretStr(plain) if plain else None

    @classmethod
    def load(cls) -> Self:
        try:
            settings = cls()
        except ValidationError as error:
            raise InvalidInput.of(
                {**fault, "loc": [_variable(str(fault["loc"][0]))]} for fault in error.errors()
            ) from error
        return settings.with_model(settings.model)

    def with_model(self, model: str | None) -> Self:
        """These settings for another model. The local one is slow, so it is asked less at once."""
        small: dict[str, object] = {}
        if model == LOCAL:
            small = {
                "chunk_tokens": 600,
                "reply_tokens": 600,
                "questions_per_call": 1,
                "mentions_only": True,
                "passes_at_once": 1,
            }
        if (self.chat_model or model) == LOCAL:
            small |= {"chat_memory_tokens": 500, "replies_first": model == LOCAL}
        defaults = {k: v for k, v in small.items() if k not in self.model_fields_set}
        return self.model_copy(update={"model": model, **defaults})

    @property
    def needs_local(self) -> bool:
        return LOCAL in (self.model, self.chat_model)

    @property
    def chat_address(self) -> Address:
        if self.chat_url:  # The model's key goes only to the model's server.
            return Address(self.chat_url, self.chat_api_key)
        return Address(self.base_url, self.chat_api_key or self.api_key)

    def environment(self) -> dict[str, str]:
        """The variables that give a child process these settings."""
        variables = {}
        for name, value in self:
            key = _variable(str(type(self).model_fields[name].validation_alias or name))
            plain = value.get_secret_value() if isinstance(value, SecretStr) else value
            variables[key] = "" if plain is None else str(plain)
        return variables


def _variable(name: str) -> str:
    return name if name.isupper() else f"STORYMARK_{name.upper()}"
