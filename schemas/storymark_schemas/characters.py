"""What an author says about a character: a persona, and questions to keep answered."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, Field

from storymark_schemas.fields import Name, Question, Request, Text

BookmarkType = Literal["state", "behavior", "concept"]

MOST_DECLARED = 32
MOST_MEMBERS = 1000


class NewPersona(Request):
    persona: Annotated[Text, AfterValidator(str.strip)] | None = Field(
        None, description="Who they are. Left out: as it was."
    )
    aliases: Annotated[list[Name], Field(max_length=32)] | None = Field(
        None, description="Other names for this character. Left out: as they were."
    )
    groups: Annotated[list[Name], Field(max_length=32)] | None = Field(
        None, description="The factions or parties that they are in. Left out: as they were."
    )


class Character(BaseModel):
    name: str
    persona: str = ""
    aliases: list[str] = []
    changed_at: int = 0
    """The position at which the persona replaced another, or 0."""

    @property
    def names(self) -> list[str]:
        return [self.name, *self.aliases]


class Declaration(Request):
    question: Question
    type: BookmarkType
    read_whole: bool = Field(False, description="Never skim, however long the unseen part is.")


class Estimate(BaseModel):
    """Roughly what some work will cost."""

    events: int
    calls: int
    input_tokens: int


class Logged(BaseModel):
    position: int = Field(description="The story's last position.")


class Declared(Logged):
    id: str
    estimate: Estimate | None = None


class Queued(BaseModel):
    estimate: Estimate
