"""The one gateway to the model: any OpenAI-compatible endpoint, and how those differ."""

from storymark_backends.model.gateway import Gateway, Meter

__all__ = ["Gateway", "Meter"]
