"""Get a program from a small local model, in short steps that each have a grammar.

Such a model reads about 15 tokens a second on two cores, so it is shown as little as will do.
"""
