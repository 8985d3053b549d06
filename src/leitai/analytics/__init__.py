"""Analyses of an arena: dashboard charts, model profiles, the battle browser and exports."""
