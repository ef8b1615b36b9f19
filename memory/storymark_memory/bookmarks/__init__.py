"""BOOKMARKS: standing questions about a story, each synced only when it is needed."""
