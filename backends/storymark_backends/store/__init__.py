"""Redis, where the log and all derived memory live. `lua/shared/keys.lua` lists the keys."""

from storymark_backends.settings import Settings
from storymark_backends.store.chats import Chats
from storymark_backends.store.connection import Connection
from storymark_backends.store.feed import Feed
from storymark_backends.store.inbox import Inbox
from storymark_backends.store.keys import Keys
from storymark_backends.store.log import Log
from storymark_backends.store.moving import Moving
from storymark_backends.store.reports import Reports
from storymark_backends.store.revisions import Revisions
from storymark_backends.store.stories import Stories
from storymark_backends.store.views import Views
from storymark_backends.store.work import Work
from storymark_backends.store.workers import Workers


class Store:
    def __init__(self, settings: Settings) -> None:
        assert settings.redis_url, "the launcher provides a Redis where the user names none"
        self.connection = Connection(settings.redis_url)
        self.log = Log(self.connection)
        self.inbox = Inbox(self.connection)
        self.views = Views(self.connection)
        self.revisions = Revisions(self.connection, self.log, self.views, self.inbox)
        self.stories = Stories(self.connection, self.inbox)
        self.moving = Moving(self.connection, self.log)
        self.chats = Chats(self.connection, settings)
        self.work = Work(self.connection, settings)
        self.workers = Workers(self.connection, settings)
        self.keys = Keys(self.connection)
        self.feed = Feed(self.connection)
        self.reports = Reports(self.connection)
