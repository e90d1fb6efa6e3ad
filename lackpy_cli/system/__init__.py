"""The machine: files, the cache, and the operating system."""
