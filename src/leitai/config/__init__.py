"""Configuration from `leitai.toml` and from environment variables."""
