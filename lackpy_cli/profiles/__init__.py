"""Profiles: named sets of variables, such as staging and production, and their secrets."""
