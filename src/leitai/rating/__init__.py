"""Statistics on votes: rating fits, confidence intervals, Elo and pairing. Performs no I/O."""
