"""Readers and writers for the file formats of votes, prompts and answers."""
