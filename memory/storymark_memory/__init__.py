"""The method: BOOKMARKS and DualMem, search, and recall. Steps take values and a model."""
