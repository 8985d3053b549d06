"""The HTTP routes, with one module for each group of endpoints."""
