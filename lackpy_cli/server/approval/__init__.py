"""Asking a person, through the agent's client, before a change is made."""
