"""The demo's two real models, for slow tests. The first use downloads 1 GB."""

import tomllib
from dataclasses import dataclass

import pytest

from leitai.demo import serve_local_models


@dataclass(frozen=True)
class RealModels:
    toml: str
    """A complete `leitai.toml` with `smollm2-135m`, `smollm2-360m` and the judge `referee`."""

    @property
    def parsed_toml(self):
        return tomllib.loads(self.toml)


@pytest.fixture(scope="session")
def real_models():
    pytest.importorskip("xllamacpp", reason="real models need: pip install '.[demo]'")
    with serve_local_models() as toml:
        yield RealModels(toml)
