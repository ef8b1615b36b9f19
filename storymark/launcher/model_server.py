"""The local model's process: `python -m storymark.launcher.model_server FILE PORT`."""

import os
import signal
import sys

import xllamacpp

CONTEXT_TOKENS = 8192


def serve(file: str, port: int, key: str) -> None:
    params = xllamacpp.CommonParams()
    params.model.path = file
    params.model_alias = {"local"}
    params.hostnames = ["127.0.0.1"]
    params.port = port
    params.api_keys = [key]
    params.ui = False
    params.n_ctx = CONTEXT_TOKENS
    params.n_parallel = 1
    params.n_batch = params.n_ubatch = 64  # A hang-up is noticed between batches.
    # Each kind of prompt opens with its own examples; keeping those read saves seconds a call.
    params.cache_ram_mib = 2048
    params.cpuparams.n_threads = params.cpuparams_batch.n_threads = min(os.cpu_count() or 1, 8)
    params.sampling.temp = 0.4  # For replies, which name none. Any higher, and it strays.
    # A small model falls into repeating a sentence. DRY sampling breaks that, and spares JSON.
    params.sampling.dry_multiplier = 0.8
    params.sampling.dry_allowed_length = 5
    params.sampling.dry_penalty_last_n = 80
    params.verbosity = 1
    server = xllamacpp.Server(params)  # noqa: F841 - it serves for as long as it is referenced
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.pause()


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]), os.environ["OPENAI_API_KEY"])
