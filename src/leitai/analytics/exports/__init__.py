"""Exports of an arena's votes, battles and preference pairs, as batches for `formats.writers`.

Memory use does not grow with the number of votes. Voters appear only as the log's opaque keys.
"""
