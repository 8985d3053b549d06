"""The `leitai` command. Commands import their dependencies lazily, so `--help` is fast."""
