"""Prompt sets, imported answers, and the categories and languages of prompts."""
