"""Execution of an answer's code against unit tests, isolated by bubblewrap or WebAssembly.

`instrumentation` prepares each test case, `runner` starts the sandbox, and `harness` runs in it.
"""
