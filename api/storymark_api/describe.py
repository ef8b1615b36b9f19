"""`make schemas`: write the API's description, and the schema of an inbox event."""

import json
import sys
from pathlib import Path

from storymark_api.app import create_app
from storymark_schemas.events import InboxEvent


def descriptions() -> dict[str, str]:
    schemas = {
        "openapi.json": create_app().openapi(),
        "event.schema.json": InboxEvent.model_json_schema(),
    }
    return {name: json.dumps(schema, indent=1) + "\n" for name, schema in schemas.items()}


if __name__ == "__main__":
    for name, text in descriptions().items():
        Path(sys.argv[1], name).write_text(text)
