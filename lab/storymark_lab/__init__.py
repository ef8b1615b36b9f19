"""Evaluation of Storymark on public data sets."""
