"""What a project runs in CI: validation, declared tests and the lock."""
