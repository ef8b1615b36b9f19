"""Every error leaves as an RFC 9457 problem detail that names the field and the fix."""

from collections.abc import Sequence
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from storymark_schemas.errors import Fault, InvalidInput, Problem, StorymarkError, Unauthorized

MEDIA_TYPE = "application/problem+json"
TOO_LARGE = "The body is over 8 MiB, or an export over 8 GiB. Send fewer events at once."


def problem(status: int, detail: str, faults: Sequence[Fault] = ()) -> Response:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, errors=faults)
    body.error = {"message": detail}
    return Response(body.model_dump_json(), status, media_type=MEDIA_TYPE)


def problem_of(error: StorymarkError) -> Response:
    response = problem(error.status, str(error), error.faults)
    if isinstance(error, Unauthorized):
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(StorymarkError)
    async def ours(request: Request, error: StorymarkError) -> Response:
        return problem_of(error)

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        first = error.errors()[0]
        if first["type"] == "json_invalid":
            cause = f"{first['ctx']['error']} at character {first['loc'][1]}"
            return problem(400, f"The body is not valid JSON: {cause}.")
        if isinstance(error.body, bytes):
            return problem(415, "Send the body as JSON, with `Content-Type: application/json`.")
        # A location starts with "body", "path" or "query".
        faults = ({**fault, "loc": fault["loc"][1:] or fault["loc"]} for fault in error.errors())
        return await ours(request, InvalidInput.of(faults))

    @app.exception_handler(HTTPException)
    async def http(request: Request, error: HTTPException) -> Response:
        details = {
            400: "The body is not valid JSON: it must be UTF-8, and not nested deeply.",
            404: "There is no such path; /docs lists them. A story's name cannot hold '/'.",
            413: TOO_LARGE,
            405: "This path does not take that method; /docs lists those that it does.",
        }
        response = problem(error.status_code, details.get(error.status_code, error.detail))
        response.headers.update(error.headers or {})
        return response

    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> Response:
        return problem(500, "Storymark has a fault here. The server's log has the details.")
