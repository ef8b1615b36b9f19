"""Commands that run Storymark, or check it."""

from typing import Annotated

from typer import Exit, Option, Typer

from storymark.cli.common import Json, Url

app = Typer()

Port = Annotated[int, Option(min=0, max=65535, help="The port to listen on; 0 picks a free one.")]
Host = Annotated[str, Option(help="The address to listen on. Any but loopback needs a key.")]
HOST, PORT = "127.0.0.1", 8470


@app.command()
def demo() -> None:
    """Tell a short story, and show what each character remembers of it."""
    from storymark.demo import run_demo

    run_demo()


@app.command()
def serve(host: Host = HOST, port: Port = PORT) -> None:
    """Run the API and a worker, with an embedded Redis and index unless others are set."""
    _serve(host, port, with_worker=True)


@app.command()
def api(host: Host = HOST, port: Port = PORT) -> None:
    """Run the API alone."""
    _serve(host, port, with_worker=False)


@app.command()
def worker() -> None:
    """Run a worker alone."""
    from storymark.launcher import services
    from storymark_backends.settings import Settings

    services.work(Settings.load())


@app.command()
def doctor(url: Url = None, json: Json = False) -> None:
    """Check the settings, and each service that they name. This makes two model calls."""
    from storymark import output
    from storymark.doctor import examine

    findings = examine(url)
    lines = (f"{f.state:<5}{f.part:<10}{f.detail}" for f in findings)
    output.result(findings, json, "\n".join(lines))
    raise Exit(any(finding.state == "FAIL" for finding in findings))


def _serve(host: str, port: int, *, with_worker: bool) -> None:
    from storymark import output
    from storymark.launcher import services
    from storymark_backends.settings import Settings

    def ready(url: str, settings: Settings) -> None:
        print(f"Storymark is listening on {url} (inspector at /, reference at /docs)", flush=True)
        if with_worker and not settings.model:
            output.note("No model is set: recall serves quotes and recent events only.")
            output.note("For more, start it with STORYMARK_MODEL=local, or name another model.")

    services.serve(Settings.load(), host, port, ready, with_worker=with_worker)
