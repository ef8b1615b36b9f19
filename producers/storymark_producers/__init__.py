"""Ways into Storymark: the Python client and the file importers."""
