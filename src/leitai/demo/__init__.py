"""Two small models that are served on the local CPU, for `leitai demo`."""

from leitai.demo.local import serve_local_models

__all__ = ["serve_local_models"]
