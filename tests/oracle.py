"""What a story holds, worked out plainly: each fork is a copy, and each read replays the log."""

from dataclasses import dataclass, field, replace


@dataclass(frozen=True)
class Version:
    id: str
    marker: str
    seen: frozenset | None
    owner: str
    """The story that it was first added to."""
    sets: tuple | None = None
    """A question, and the marker that is its answer."""
    is_pin: bool = False
    retracted: bool = False

    @property
    def markers(self):
        return {self.marker, *(self.sets[1:] if self.sets else ())}


@dataclass
class Oracle:
    logs: dict = field(default_factory=dict)
    """By story: a Version, or None for any other entry, at each position."""
    erased: set = field(default_factory=set)

    def add(self, story, entry=None):
        self.logs.setdefault(story, []).append(entry)

    def retract(self, story, version):
        self.add(story, replace(version, retracted=True))

    def erase(self, story, id):
        if version := self.live(story).get(id):
            self.retract(story, version)
        self.erased.add((self.latest(story)[id].owner, id))

    def latest(self, story, at=None):
        return {version.id: version for version in self.logs[story][:at] if version}

    def is_erased(self, version):
        return (version.owner, version.id) in self.erased

    def live(self, story, at=None):
        latest = self.latest(story, at).items()
        return {id: v for id, v in latest if not v.retracted and not self.is_erased(v)}

    def view(self, story, names, at=None):
        return [v for v in self.live(story, at).values() if v.seen is None or v.seen >= set(names)]

    def markers(self, story, names, at=None):
        return {marker for version in self.view(story, names, at) for marker in version.markers}

    def reached(self):
        """The markers that some story still has, at some position."""
        versions = (version for log in self.logs.values() for version in log if version)
        return {marker for v in versions if not self.is_erased(v) for marker in v.markers}
