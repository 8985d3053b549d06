"""Battles: ids, side assignment, anonymization, matchmaking and live streams."""
