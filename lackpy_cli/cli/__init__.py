"""Typer commands and Rich output."""
