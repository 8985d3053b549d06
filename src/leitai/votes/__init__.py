"""The vote log: ingestion, amendments, snapshots, leaderboards and streaming."""
