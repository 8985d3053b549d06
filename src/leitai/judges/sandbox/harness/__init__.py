"""The code that runs in a sandbox process. It must import nothing of Leitai outside this package.

`runner.py` and `wasm.py` spell this package's path and its module names in strings.
"""
