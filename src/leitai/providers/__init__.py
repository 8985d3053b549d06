"""Calls to models, and the interface for provider plugins."""

from leitai.providers.base import Provider, ProviderSettings, TransientModelError
from leitai.providers.calls import Providers

__all__ = ["Provider", "ProviderSettings", "Providers", "TransientModelError"]
