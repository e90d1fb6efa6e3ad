"""A made-up lending library and tram line. The changing tools only report success."""

from typing import Literal, TypedDict


class Book(TypedDict):
    id: int
    title: str
    author: str
    genre: str
    year: int
    pages: int
    copies: int


class Member(TypedDict):
    card: str
    name: str
    email: str
    branch: str


class Loan(TypedDict):
    id: int
    book_id: int
    card: str
    status: str
    renewals: int
    fine: float


class Departure(TypedDict):
    line: str
    destination: str
    minutes: int


def _table(record, rows):
    return [dict(zip(record.__annotations__, row, strict=True)) for row in rows]


_BOOKS = _table(Book, [
    (1, "The Salt Orchard", "Wenna Pike", "mystery", 2011, 342, 3),
    (2, "River of Glass", "Anselm Roe", "fantasy", 1998, 611, 1),
    (3, "Bread for Beginners", "Lotte Varga", "cooking", 2020, 188, 2),
    (4, "A Quiet Alibi", "Wenna Pike", "mystery", 2016, 275, 1),
    (5, "Mapping the River Delta", "Osric Lund", "history", 1987, 430, 2),
    (6, "The Ninth Lantern", "Anselm Roe", "fantasy", 2004, 528, 4),
    (7, "Soups of the North", "Lotte Varga", "cooking", 2023, 154, 1),
    (8, "Last Ferry Home", "Bettina Crane", "mystery", 1993, 301, 5),
    (9, "Clockwork Harbour", "Wenna Pike", "fantasy", 2019, 397, 2),
])  # fmt: skip
_MEMBERS = _table(Member, [
    ("C10", "Ayla Fenwick", "ayla@library.example", "Central"),
    ("C11", "Boris Tamm", "boris@library.example", "Eastside"),
    ("C12", "Cora Medley", "cora@library.example", "Central"),
    ("C13", "Dov Harrow", "dov@library.example", "Hilltop"),
    ("C14", "Elin Sparre", "elin@library.example", "Eastside"),
])  # fmt: skip
_LOANS = _table(Loan, [
    (51, 1, "C10", "returned", 1, 0.5), (52, 2, "C11", "overdue", 2, 6.75),
    (53, 6, "C12", "active", 0, 0.0), (54, 8, "C13", "overdue", 0, 1.5),
    (55, 3, "C10", "active", 1, 0.0), (56, 5, "C14", "returned", 0, 0.0),
    (57, 9, "C12", "overdue", 1, 3.25), (58, 1, "C11", "active", 0, 0.0),
    (59, 7, "C12", "active", 2, 0.0), (60, 4, "C13", "returned", 0, 2.0),
])  # fmt: skip
_DEPARTURES = {
    "Old Mill": [("T2", "Airfield", 9), ("T1", "Quayside", 4), ("T2", "Campus", 13)],
    "Campus": [("T2", "Airfield", 6), ("T3", "Quayside", 11)],
    "Quayside": [("T1", "Old Mill", 2), ("T3", "Campus", 8)],
    "Airfield": [("T2", "Campus", 15)],
}
_KM = {"Quayside": 0.0, "Old Mill": 3.5, "Campus": 6.0, "Airfield": 14.5}


def list_books(genre: str | None = None) -> list[Book]:
    """List the books in the catalog"""
    return [book for book in _BOOKS if genre in (None, book["genre"])]


def search_books(text: str) -> list[Book]:
    """Search for books by title"""
    return [book for book in _BOOKS if text.lower() in book["title"].lower()]


def get_book(book_id: int) -> Book:
    """Get a book by its id"""
    return {book["id"]: book for book in _BOOKS}[book_id]


def get_member(card: str) -> Member:
    """Get a member by card number"""
    return {member["card"]: member for member in _MEMBERS}[card]


def list_loans(status: Literal["active", "overdue", "returned"] | None = None) -> list[Loan]:
    """List loans"""
    return [loan for loan in _LOANS if status in (None, loan["status"])]


def get_loan(loan_id: int) -> Loan:
    """Get a loan by its id"""
    return {loan["id"]: loan for loan in _LOANS}[loan_id]


def next_departures(stop: str) -> list[Departure]:
    """The next trams from a stop, with the minutes until each leaves"""
    return _table(Departure, _DEPARTURES[stop])


def trip_km(origin: str, destination: str) -> float:
    """The distance between two tram stops"""
    return abs(_KM[origin] - _KM[destination])


def renew_loan(loan_id: int) -> bool:
    """Renew a loan"""
    return True


def return_loan(loan_id: int) -> bool:
    """Mark a loan as returned"""
    return True


def message_member(card: str, text: str) -> bool:
    """Send a message to a member"""
    return True
