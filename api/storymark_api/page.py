"""The inspector's own files. They hold nothing of any story, so they need no key."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import FileResponse

_FOLDER = Path(__file__).with_name("inspector")
# Not `mimetypes`, whose answers vary by machine: a browser runs no module of the wrong type.
_TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css"}
_TYPES[".svg"] = "image/svg+xml"

FILES = {f"/inspector/{file.name}": file for file in _FOLDER.iterdir() if file.suffix in _TYPES}
FILES["/"] = FILES.pop("/inspector/index.html")

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    # The browser then refuses `innerHTML` and its like, so that no story's text can become markup.
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "Content-Security-Policy": POLICY,
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",  # Or an upgrade could leave a browser with modules of two ages.
}

router = APIRouter(include_in_schema=False)


@router.get("/")
@router.get("/inspector/{file}")
async def page(request: Request) -> FileResponse:
    if not (file := FILES.get(request.scope["path"])):
        raise HTTPException(404)
    return FileResponse(file, headers=_HEADERS, media_type=_TYPES[file.suffix])
