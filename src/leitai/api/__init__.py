"""The Python API, which the command line and the server also use."""
