"""Load test of the server, with a million stored votes."""
