"""The fixed openings of the local model's prompts.

Each is a text that the model only has to go on with, so no chat template is needed. Every line
costs time on each machine's first request, so each example teaches something that no other does.
"""

ACTIONS = """\
Each request is a question or a change, and is matched to the functions that do just that, or none.

Functions:
list_books: List the books
get_fines: The fines of a month
extend_loan(book_id, days): Extend a loan
return_book(book_id): Mark a book returned
add_note(book_id, text): Add a note to a book

Request: titles of the returned books
Answer: question, list_books
Request: renew everything Wren has out
Answer: change, extend_loan
Request: rename book 12 to Salt
Answer: change, none
Request: late fees for May
Answer: question, get_fines
Request: note "torn" on 7 and check it in
Answer: change, add_note, return_book
Request: book a taxi
Answer: change, none

Functions:
"""

KEYWORDS = """\
Each request is put in the words of an API, to search for its functions.

Words: add book create delete extend fine get list loan note reader search

Request: how many novels do we stock?
Keywords: list book
Request: renew everything Wren has out
Keywords: extend loan
Request: what's the phone of member 7?
Keywords: get reader

Words:"""


SAME_ACTION = """\
Does the function do what the request says, in other words? If it is another action on the same \
thing, the answer is no.

""" + "".join(
    f"Request: {request}\nFunction: {function}\nSame action: {answer}\n"
    for request, function, answer in (
        ("renew loan 7", "Extend a loan", "yes"),
        ("reprint book 12", "Discard a book", "no"),
        ("let Wren have book 3", "Lend a book to a reader", "yes"),
        ("reserve book 3 for Wren", "Lend a book to a reader", "no"),
        ("toss all the torn ones", "Discard a book", "yes"),
        ("waive the fine on loan 7", "Extend a loan", "no"),
        ("change the genre of 12 to crime", "Move a book to a shelf", "no"),
        ("check in 12", "Mark a book returned", "yes"),
    )
)

LIBRARY = """\
CREATE TABLE books (id, title, genre 'crime'|'poetry', added DATE, price, tags LIST, shelf NULL);
CREATE TABLE readers (id, name, town);
CREATE TABLE loans (book_id REFERENCES books(id), reader_id REFERENCES readers(id), days, \
state 'out'|'returned'|'lost');
"""

QUERY_EXAMPLES = (
    (
        "how many thrillers came in during May 2019?",
        "SELECT count(*) FROM books WHERE genre = 'crime' AND added LIKE '2019-05%';",
    ),
    ("show book 12", "SELECT * FROM books WHERE id = 12;"),
    ("what is the weight of book 12?", "SELECT NULL;"),
    ("List the title of all books sorted by price.", "SELECT title FROM books ORDER BY price;"),
    (
        "value of the poetry we hold\n-- genre = 'poetry'",
        "SELECT sum(price) FROM books WHERE genre = 'poetry';",
    ),
    (
        "Show the name and town of the reader with the most loans of over 7 days.",
        "SELECT readers.name, readers.town FROM readers JOIN loans ON loans.reader_id = readers.id "
        "WHERE loans.days > 7 GROUP BY readers.id ORDER BY count(*) DESC LIMIT 1;",
    ),
    (
        "book ids of the 2 longest unreturned loans\n-- state != 'returned'",
        "SELECT book_id FROM loans WHERE state != 'returned' ORDER BY days DESC LIMIT 2;",
    ),
    (
        "ids of signed books that were never lost\n-- tags = 'signed'\n-- state = 'lost'",
        "SELECT id FROM books WHERE tags = 'signed' AND id NOT IN "
        "(SELECT book_id FROM loans WHERE state = 'lost');",
    ),
    (
        "York readers with no loan, names only\n-- town = 'York'",
        "SELECT name FROM readers WHERE town = 'York' AND id NOT IN (SELECT reader_id FROM loans);",
    ),
    ("average age of the readers", "SELECT NULL;"),
    (
        "list the unshelved books of the last 30 days",
        "SELECT * FROM books WHERE shelf IS NULL AND added >= date('now', '-30 days');",
    ),
    (
        "Which shelves have both a book over 20 and a book under 5?",
        "SELECT shelf FROM books WHERE price > 20 "
        "INTERSECT SELECT shelf FROM books WHERE price < 5;",
    ),
    (
        "Find the lowest and mean price for each genre.",
        "SELECT genre, min(price), avg(price) FROM books GROUP BY genre;",
    ),
    (
        "towns with at least 3 readers",
        "SELECT town FROM readers GROUP BY town HAVING count(*) >= 3;",
    ),
    ("renew 12 for a week\n-- Use extend_loan(book_id, days)", "SELECT extend_loan(12, 7);"),
    (
        "lend 12 to wren\n-- name = 'Wren Alder'\n-- Use lend(book_id, reader_id, note OPTIONAL)",
        "SELECT lend(12, id) FROM readers WHERE name = 'Wren Alder';",
    ),
    (
        "discard the unshelved books under 5\n-- Use discard_book(book_id)",
        "SELECT discard_book(id) FROM books WHERE shelf IS NULL AND price < 5;",
    ),
    (
        "move Salt to shelf B\n-- title = 'Salt'\n-- Use edit(id, title OPTIONAL, shelf OPTIONAL)",
        "SELECT edit(id, shelf = 'B') FROM books WHERE title = 'Salt';",
    ),
)

QUERIES = (
    "-- SQLite. Each query selects only what its request asks for, or NULL if no column holds it.\n"
    + LIBRARY
    + "".join(f"\n-- Request: {request}\n{query}\n" for request, query in QUERY_EXAMPLES)
    + "\n-- Another database.\n"
)

CALLS = '''\
# Each request is met with one expression. If no function is made for it, the answer is None.

def list_pages(pattern: str) -> list[str]:
    """The ids of the pages that match a glob"""
def page_text(id: str) -> str:
    """The text of a page"""
def save_page(id: str, text: str):
    """Write a page"""
def page_info(id: str) -> dict:
    """A page's editor and size"""
def get_editor(login: str) -> dict:
    """An editor's name and town"""
def late_fee(days: int, rate: float, currency: str = None):
    """Calculate the fee for a late book"""

# Request: What is the fee for 3 days late at 5%?
answer = late_fee(days=3, rate=0.05)
# Request: How many days does a parcel take to Oslo?
answer = None
# Request: the last line of page salt/p7
answer = page_text(id="salt/p7").splitlines()[-1]
# Request: what year does index.json give?
answer = json.loads(page_text(id="index.json"))["year"]
# Request: Who wrote the book Salt?
answer = None
# Request: pages in salt that mention Wren
answer = [p for p in list_pages(pattern="salt/*") if "Wren" in page_text(id=p)]
# Request: the questions on page p1
answer = [line for line in page_text(id="p1").splitlines() if "?" in line]
# Request: town of the editor of p1
answer = get_editor(login=page_info(id="p1")["editor"])["town"]
# Request: put page p1 in capitals
answer = save_page(id="p1", text=page_text(id="p1").upper())

# Other functions.

'''
