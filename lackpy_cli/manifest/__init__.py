"""From YAML text to checked specs. Problems are data, each with its position."""
