"""Automatic evaluation: runs that turn a prompt set into answers, verdicts and votes."""
