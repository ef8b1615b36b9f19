"""Prompts: one template for each job, with one block for each message.

A block's name starts with its role. The last block is the task; the exchanges before it are worked
examples, which never change, so that a provider's prefix cache holds them.
"""

import re
from dataclasses import dataclass
from functools import cached_property

from jinja2 import Environment, PackageLoader, StrictUndefined

from storymark_backends.index.words import terms
from storymark_memory import text

EXAMPLE_NAMES = terms("Odile Brannoch Wystan Perpetua Quillon")

_JSON_KEY = re.compile(r'"\w+":|\d|null')
_TEMPLATES = Environment(
    loader=PackageLoader(__name__, "."),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters.update(line=text.line, fact_line=text.fact_line, flat=text.flat, clip=text.clip)


@dataclass(frozen=True)
class Prompt:
    messages: list[dict[str, str]]

    def copies_example(self, said: str) -> bool:
        """Small models repeat a worked example as though it had happened."""
        words = terms(said)
        copied = words & self._only_in_examples
        return bool(copied & EXAMPLE_NAMES) or 2 * len(copied) > len(words)

    @cached_property
    def _only_in_examples(self) -> set[int]:
        replies = " ".join(m["content"] for m in self.messages if m["role"] == "assistant")
        examples = terms(_JSON_KEY.sub(" ", replies)) | EXAMPLE_NAMES
        return examples - terms(self.messages[-1]["content"])


def render(job: str, **values: object) -> Prompt:
    template = _TEMPLATES.get_template(f"{job}.jinja")
    context = template.new_context(values)
    return Prompt(
        [
            {"role": name.partition("_")[0], "content": "".join(block(context)).strip()}
            for name, block in template.blocks.items()
        ]
    )
