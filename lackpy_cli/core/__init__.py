"""Records, errors and the small rules that every other layer shares."""
