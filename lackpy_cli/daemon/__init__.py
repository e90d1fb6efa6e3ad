"""The resident processes that make commands quick and keep servers warm (docs/daemon.md)."""
