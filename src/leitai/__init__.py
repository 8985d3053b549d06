"""Leitai: blind battles between models, and leaderboards with honest uncertainty."""

lazy from leitai.api.arena import Arena
lazy from leitai.api.client import Client
lazy from leitai.api.ranking import rank, report_cards
lazy from leitai.core.errors import InputError, LeitaiError
lazy from leitai.rating.leaderboard import Leaderboard

__all__ = ["Arena", "Client", "InputError", "Leaderboard", "LeitaiError", "rank", "report_cards"]
