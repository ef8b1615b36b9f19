"""The demo's story: a secret, an object that moves, a lie, and two ways to read them."""

from storymark_schemas.events import NewEvent

NAME = "The Lantern Inn"

PERSONAS = {
    "Mira": "A warm-hearted innkeeper who thinks the best of everyone and worries about Jory.",
    "Hale": "A suspicious old guard captain who has been robbed before and trusts nobody.",
}

QUESTIONS = ["Where is the silver key?", "What is the password?"]

_HALL = ["Mira", "Hale", "Jory"]
_CELLAR = ["Mira", "Jory"]

EVENTS = [
    NewEvent(text=text, actor=actor, witnesses=witnesses, at=at)
    for at, witnesses, actor, text in [
        ("Dusk", _HALL, None, "Mira hangs the silver key on the hook by the door."),
        ("Dusk", _HALL, None, "Jory, the stable boy, pays for his supper with a gold coin."),
        ("Dusk", _HALL, "Jory", "I found that coin on the road."),
        ("Dusk", _HALL, "Jory", "I have never been near the old mill."),
        ("Night", _CELLAR, "Jory", "I lied about the mill. My sick sister is hiding there."),
        ("Night", _CELLAR, "Jory", "The password at the mill is heron."),
        ("Night", _CELLAR, None, "Mira moves the silver key into the flour barrel."),
        ("Dawn", _HALL, None, "Jory comes in late, with mud on his boots."),
        ("Dawn", _HALL, "Jory", "May I have an extra loaf of bread today?"),
    ]
]
