"""A made-up school and its library."""

from typing import Literal, TypedDict


class Book(TypedDict):
    isbn: str
    title: str
    genre: str
    year: int
    pages: int
    borrower: str | None


class Pupil(TypedDict):
    handle: str
    grade: int
    house: str
    locker: str


class Review(TypedDict):
    reviewer: str
    stars: int
    text: str


class Room(TypedDict):
    room: str
    seats: int
    floor: int


_BOOKS = [
    dict(zip(Book.__annotations__, row, strict=True))
    for row in [
        ("b1", "The Salt Road", "history", 1998, 410, "fox"),
        ("b2", "Small Moons", "science", 2015, 120, None),
        ("b3", "Moons of Ice", "science", 2021, 233, "owl"),
        ("b4", "A Quiet Harbour", "fiction", 1975, 301, None),
        ("b5", "Paper Kings", "fiction", 2009, 188, "fox"),
        ("b6", "Bronze and Wheat", "history", 2018, 520, None),
    ]
]
_PUPILS = {"fox": (7, "north", "L12"), "owl": (9, "south", "L40"), "elk": (8, "north", "L07")}
_REVIEWS = {
    "b1": [("owl", 4, "Long"), ("elk", 5, "Vivid")],
    "b3": [("fox", 2, "Cold")],
    "b5": [("elk", 3, "Fine")],
}
_ROOMS = {"Atrium": (120, 0), "Lab": (24, 2), "Studio": (30, 1)}


def browse_books(genre: Literal["history", "science", "fiction"] | None = None) -> list[Book]:
    """All books in the library, or those of one genre"""
    return [book for book in _BOOKS if genre in (None, book["genre"])]


def search_titles(word: str) -> list[Book]:
    """Books with a word in the title"""
    return [book for book in _BOOKS if word.lower() in book["title"].lower()]


def book_info(isbn: str) -> Book:
    """One book"""
    return {book["isbn"]: book for book in _BOOKS}[isbn]


def reviews_of(isbn: str) -> list[Review]:
    """What readers said of a book"""
    return [dict(zip(Review.__annotations__, row, strict=True)) for row in _REVIEWS.get(isbn, [])]


def pupil_record(handle: str) -> Pupil:
    """A pupil's record"""
    return dict(zip(Pupil.__annotations__, (handle, *_PUPILS[handle]), strict=True))


def room_info(room: str) -> Room:
    """Size and place of a room"""
    return dict(zip(Room.__annotations__, (room, *_ROOMS[room]), strict=True))


def lend_book(isbn: str, handle: str) -> bool:
    """Lend a book to a pupil"""
    return True


def return_book(isbn: str) -> bool:
    """Record that a book came back"""
    return True


def shelve_book(isbn: str, shelf: str) -> bool:
    """Move a book to a shelf"""
    return True
