"""How the demo looks."""

from collections.abc import Sequence

from rich.console import Console, Group
from rich.padding import Padding
from rich.panel import Panel
from rich.table import Table
from rich.text import Text

from storymark.output import printable
from storymark_memory.text import fact_line, spoken
from storymark_schemas.events import LoggedEvent
from storymark_schemas.recall import Memory, Recall
from storymark_schemas.status import StoryStatus


def story(console: Console, title: str, events: Sequence[LoggedEvent], names: list[str]) -> None:
    table = Table("", "When", "What happens", "Seen by", title=title, box=None, title_style="bold")
    for event in events:
        seen = [name for name in names if name in (event.witnesses or names)]
        style = None if seen == names else "magenta"
        table.add_row(str(event.position), event.at, spoken(event), ", ".join(seen), style=style)
    console.print(Padding(table, (1, 0)))


def progress(name: str, recall: Recall) -> str:
    synced = sum(bookmark.synced_to > 0 for bookmark in recall.bookmarks)
    return f"{name} is remembering: {synced} bookmarks synced, {len(recall.facts)} facts"


def memory(
    console: Console, name: str, persona: str, recall: Recall, events: Sequence[LoggedEvent]
) -> None:
    by_id = {event.id: event for event in events}
    parts: list[Text | Padding] = [Text(persona, "italic")]

    def add(said: str, memory: Memory) -> None:
        parts.append(Padding(Text(printable(said)), (0, 0, 0, 2)))
        for event in (by_id[id] for id in memory.cites):
            parts.append(Padding(Text(f"[{event.position}] {spoken(event)}", "dim"), (0, 0, 0, 6)))

    parts.append(Text("\nBookmarks", "bold cyan"))
    for bookmark in recall.bookmarks:
        add(f"{bookmark.question} → {bookmark.answer or '(does not know)'}", bookmark)
    parts.append(Text("\nFacts", "bold cyan"))
    for fact in sorted(recall.facts, key=lambda fact: fact.position):
        add(fact_line(fact), fact)
    parts.append(Text("\nInsights", "bold cyan"))
    for insight in recall.insights:
        add(insight.text, insight)
    console.print(Padding(Panel(Group(*parts), title=f"What {name} remembers"), (1, 0, 0, 0)))


def cost(
    console: Console, model: str, status: StoryStatus, seconds: float, recall_seconds: float
) -> None:
    spend = status.spend
    console.print(
        f"\n{model} wrote this in {seconds:.0f} s: {spend.calls} calls, "
        f"{spend.input_tokens:,} tokens in and {spend.output_tokens:,} out. "
        f"Recalling it now takes {recall_seconds * 1000:.1f} ms and no call."
    )
    for view in status.views:
        if view.last_failure:
            console.print(f"A step failed for {view.character}: {view.last_failure}", style="red")
