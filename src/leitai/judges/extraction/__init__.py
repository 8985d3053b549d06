"""Extraction of a choice, a number or a program from the free text of an answer."""
