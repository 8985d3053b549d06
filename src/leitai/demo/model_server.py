"""A program that serves one GGUF file on loopback: `python -m ... GGUF_FILE THREAD_COUNT`.

It prints its URL, and runs until its standard input closes. The operating system closes that pipe
however the parent exits, so the server is never orphaned.
"""

import os
import sys

lazy import xllamacpp

CONTEXT_TOKENS = 4096
PARALLEL_SLOT_COUNT = 2


def main() -> None:
    """Serve the file that the command line names until standard input closes."""
    settings = xllamacpp.CommonParams()
    settings.model.path = sys.argv[1]
    settings.cpuparams.n_threads = settings.cpuparams_batch.n_threads = int(sys.argv[2])
    settings.hostnames = ["127.0.0.1"]
    settings.n_gpu_layers = 0
    settings.n_parallel = PARALLEL_SLOT_COUNT
    settings.n_ctx = PARALLEL_SLOT_COUNT * CONTEXT_TOKENS
    settings.cache_ram_mib = 0
    settings.ui = settings.endpoint_slots = False
    settings.verbosity = 1
    server = xllamacpp.Server(settings)
    try:
        print(server.listening_address, flush=True)
        sys.stdin.read()
    finally:
        # A normal interpreter shutdown would wait for the replies in progress.
        os._exit(0)


if __name__ == "__main__":
    main()
