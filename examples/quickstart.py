"""Tell a secret, and see who remembers it. Start `storymark serve` first."""

from storymark import Client

with Client() as memory:
    memory.set_persona("inn", "Mira", "An innkeeper who thinks the best of everyone.")
    memory.append(
        "inn",
        [
            {"id": "1", "text": "Jory comes in out of the rain."},
            {
                "id": "2",
                "actor": "Jory",
                "text": "I hid the key in the well.",
                "witnesses": ["Mira"],
            },
        ],
    )
    for character in ("Mira", "Hale"):
        print(memory.recall("inn", character, "Where is the key?", wait=120).prompt, end="\n\n")
