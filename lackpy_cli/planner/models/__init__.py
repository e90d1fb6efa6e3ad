"""Language models, each behind one small interface."""
