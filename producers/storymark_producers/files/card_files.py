"""The JSON inside a character card, whether that is a PNG, a CHARX or plain."""

import zlib
from base64 import b64decode
from codecs import BOM_UTF8
from lzma import LZMAError
from os import SEEK_END
from typing import BinaryIO
from zipfile import BadZipFile, ZipFile, is_zipfile

from storymark_producers.files.text import LARGEST, TOO_LARGE, parsed
from storymark_schemas.errors import InvalidInput

MOST_PIXELS = 50_000_000

PNG, ZIP = b"\x89PNG", b"PK\x03\x04"
OTHER_IMAGES = (b"\xff\xd8\xff", b"RIFF")


def is_packed(start: bytes) -> bool:
    return start.startswith((PNG, ZIP, *OTHER_IMAGES))


def unpack(file: BinaryIO) -> object:
    size = file.seek(0, SEEK_END)
    file.seek(0)
    start = file.read(len(PNG))
    # RisuAI puts a CHARX behind a JPEG.
    if start == ZIP or (start.startswith(OTHER_IMAGES) and is_zipfile(file)):
        card = _from_zip(file)
    elif start.startswith(OTHER_IMAGES):
        raise InvalidInput("it holds no card. Export the character as PNG, JSON or CHARX.")
    elif size > LARGEST:
        raise InvalidInput(f"it {TOO_LARGE}.")
    else:
        file.seek(0)
        card = _from_png(file) if start == PNG else file.read()
    return parsed(card.removeprefix(BOM_UTF8))


def _from_png(file: BinaryIO) -> bytes:
    from PIL.PngImagePlugin import PngImageFile  # Slow to import, and few files need it.

    try:
        with PngImageFile(file) as image:
            # The card comes after the pixels, which Pillow decodes to get there.
            if image.width * image.height > MOST_PIXELS:
                raise InvalidInput(f"it has over {MOST_PIXELS:,} pixels, the limit.")
            chunks = {keyword.lower(): text for keyword, text in image.text.items()}
        if card := chunks.get("ccv3") or chunks.get("chara"):
            return b64decode(card + "==")  # Some editors leave out the padding.
    except (OSError, SyntaxError, ValueError) as error:
        raise InvalidInput(f"it is a damaged PNG card: {error}.") from None
    raise InvalidInput(
        "it is a PNG with no card in it. Image editors and chat apps remove that: use the original."
    )


def _from_zip(file: BinaryIO) -> bytes:
    try:
        with ZipFile(file) as archive, archive.open("card.json") as member:
            card = member.read(LARGEST + 1)
    except KeyError:
        raise InvalidInput(
            "it is a zip, but no CHARX: there is no card.json at its root."
        ) from None
    except (BadZipFile, RuntimeError, EOFError, ValueError, zlib.error, LZMAError) as error:
        raise InvalidInput(f"it is a zip that cannot be read: {error}.") from None
    if len(card) > LARGEST:
        raise InvalidInput(f"its card.json {TOO_LARGE}.")
    return card
