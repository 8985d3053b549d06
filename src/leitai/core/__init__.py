"""The records, errors, limits and text handling that every other package shares."""
