"""Keys to the API, and what each may do."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from storymark_schemas.fields import fold

Right = Literal["append", "recall", "chat", "admin", "metrics"]


class Key(BaseModel):
    id: str
    name: str
    prefix: str
    """Of the names of the stories that it reaches."""
    rights: list[Right]
    created: datetime
    revoked: bool = False

    def may(self, right: Right) -> bool:
        return right in self.rights or "admin" in self.rights

    def reaches(self, story: str) -> bool:
        # With a letter after it, so that a prefix keeps a space at its end.
        return fold(story).startswith(fold(self.prefix + "x")[:-1])
