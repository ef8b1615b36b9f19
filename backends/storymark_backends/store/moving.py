"""Moving a story: its export, and the restoring of one under a new name."""

from codecs import BOM_UTF8
from collections.abc import AsyncIterable, AsyncIterator
from typing import Any

from pydantic import BaseModel, ValidationError

from storymark_backends.store.connection import ROOT, Connection
from storymark_backends.store.log import Log, declaration_entry, no_such_story
from storymark_backends.store.rows import Json, event_row, pin_row, story_ref, to_json
from storymark_backends.store.stories import name_in_use
from storymark_backends.store.work import record_row
from storymark_schemas import export
from storymark_schemas.errors import InvalidInput, Unavailable
from storymark_schemas.fields import fold
from storymark_schemas.stories import Restored

RECORDS = 50
LINES, BYTES = 50, 2**20
SLOW_LINE = 6
"""As many plain events take about as long to store as any other line."""
PATIENCE_MS = 600_000

_KINDS: dict[str, type[BaseModel]] = {
    line.model_fields["kind"].default: line for line in export.Entry.__args__
}


class Moving:
    def __init__(self, connection: Connection, log: Log) -> None:
        self._connection = connection
        self._run = connection.run
        self._log = log

    async def export(self, story: str) -> AsyncIterator[bytes]:
        """The story as it was when this began, in runs of whole lines."""
        start = await self._run("export", name=fold(story))
        if start is None:
            raise no_such_story(story)
        position = left = start["position"]
        header = export.Header(
            storymark_export=export.VERSION, story=start["name"], position=position
        )
        yield header.model_dump_json().encode() + b"\n"
        async for entries in self._log.as_logged(story):
            yield _jsonl([_entry_line(entry) for entry in entries[:left]])
            if (left := left - len(entries)) <= 0:
                break

        count = 0
        for after in range(0, start["records"], RECORDS):
            limit = min(RECORDS, start["records"] - after)
            page = await self._run(
                "export", story=start["id"], position=position, after=after, limit=limit
            )
            if page is None:
                raise no_such_story(story)
            count += len(page["records"])
            yield _jsonl([_record_line(r, page["views"][r["view"]]) for r in page["records"]])
        yield _jsonl([{"kind": "end", "records": count}])

    async def restore(self, story: str, lines: AsyncIterable[tuple[int, bytes]]) -> Restored:
        """All or nothing: the story gets its name only once every numbered line is in."""
        ref = story_ref(story)
        try:
            return await self._restore(ref, lines)
        except BaseException:
            with self._connection.translated():
                await self._connection.redis.zadd(ROOT + "due:wipe", {ref["new_id"]: 0}, xx=True)
            raise

    async def _restore(self, ref: Json, lines: AsyncIterable[tuple[int, bytes]]) -> Restored:
        header, end, batch, weight, entries, records = None, None, _Batch(), 0, 0, 0
        async for number, text in lines:
            if header is None:
                header = _header(text)
                await self._send(ref, batch, begun=False)
                continue
            line = _parse(number, text)
            if end or (records and not isinstance(line, export.RecordLine | export.End)):
                raise InvalidInput(f"line {number} is out of order: entries, records, end.")
            if isinstance(line, export.End):
                end = line
                continue
            records += isinstance(line, export.RecordLine)
            entries += not isinstance(line, export.RecordLine)
            plain = line.kind == "event" and not line.sets
            weight += (1 if plain else SLOW_LINE) + len(text) * LINES // BYTES
            batch.add(number, _step(line))
            if weight >= LINES:
                await self._send(ref, batch)
                batch, weight = _Batch(), 0
        if header is None or end is None or (entries, records) != (header.position, end.records):
            raise InvalidInput("The export is incomplete: lines are missing. Export it again.")
        await self._send(ref, batch, finish=True)
        return Restored(position=entries, records=records)

    async def _send(
        self, ref: Json, batch: _Batch, *, begun: bool = True, finish: bool = False
    ) -> None:
        match await self._run(
            "restore",
            story=ref,
            lines=batch.steps,
            begun=begun,
            finish=finish,
            patience=PATIENCE_MS,
        ):
            case {"taken": _}:
                raise name_in_use(ref["name"])
            case {"expired": _}:
                raise Unavailable("The import stood still for too long. Send it again.")
            case {"bad": index}:
                raise InvalidInput(
                    f"line {batch.numbers[index]}, or one of the events that follow it, "
                    "repeats an id or refers to something that the export lacks."
                )


class _Batch:
    """Steps of `restore.lua`, each with the number of its first line."""

    def __init__(self) -> None:
        self.steps: list[Any] = []
        self.numbers: list[int] = []

    def add(self, number: int, step: tuple[Any, ...]) -> None:
        if self.steps and step[0] == self.steps[-1][0] == "rows":
            self.steps[-1][1].extend(step[1])
        else:
            self.steps.append(step)
            self.numbers.append(number)


def _entry_line(entry: Json) -> Json:
    kind = entry.get("kind", "event")
    if entry.get("erased"):
        is_original = kind not in ("edit", "retraction") and "id" in entry
        return {"kind": "erased", "id": entry["id"]} if is_original else {"kind": "erased"}
    fields = {**entry, "target": entry["position"], "kind": kind}
    return {name: fields[name] for name in ("kind", *_KINDS[kind].model_fields) if name in fields}


def _record_line(record: Json, view: list[str]) -> Json:
    fields = {k: v for k, v in record.items() if k not in ("number", "view", "replaces")}
    return {"kind": "record", "view": view, "record": fields}


def _jsonl(lines: list[Json]) -> bytes:
    return "".join(to_json(line) + "\n" for line in lines).encode()


def _header(text: bytes) -> export.Header:
    try:
        header = export.Header.model_validate_json(text.removeprefix(BOM_UTF8), extra="ignore")
    except ValidationError:
        raise InvalidInput(
            "This is no export: it does not start with an export's header."
        ) from None
    if header.storymark_export != export.VERSION:
        raise InvalidInput(
            f"This export has version {header.storymark_export}, but this Storymark reads version "
            f"{export.VERSION}. Upgrade Storymark."
        )
    return header


def _parse(number: int, text: bytes) -> export.Entry | export.RecordLine | export.End:
    try:
        return export.LINE.validate_json(text)
    except ValidationError as error:
        raise InvalidInput.of(error.errors(), f"line {number}") from None


def _step(line: export.Entry | export.RecordLine) -> tuple[Any, ...]:
    match line:
        case export.EventLine() | export.PinLine():
            row = pin_row(line) if isinstance(line, export.PinLine) else event_row(line)
            row = (*row[:3], line.seen, *row[4:])
            return (
                ("edit", line.target, row) if isinstance(line, export.EditLine) else ("rows", [row])
            )
        case export.RetractionLine():
            return "retraction", line.target
        case export.ErasedLine():
            return "erased", line.id
        case export.RecordLine():
            return "record", line.view, *record_row(line.record)
        case export.PersonaLine():
            body = line.model_dump(exclude={"aliases", "groups"})
            for field, names in (("aliases", line.aliases), ("groups", line.groups)):
                body |= {field: names, f"folded_{field}": [fold(name) for name in names]}
        case export.DeclarationLine():
            body = {"character": line.character, **declaration_entry(line)}
        case export.RebuildLine():
            body = {**line.model_dump(exclude_none=True), "target": 0}
    return "entry", to_json(body)
