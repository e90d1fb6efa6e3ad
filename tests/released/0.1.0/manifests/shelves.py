def shelf_width(books: int, centimetres: float = 2.5) -> float:
    """The width of shelf that some books need."""
    return books * centimetres
