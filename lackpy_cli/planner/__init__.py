"""From an intent to a program."""
