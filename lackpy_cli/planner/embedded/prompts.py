"""The fixed openings of the local model's prompts.

Each is a text that the model only has to go on with, so no chat template is needed. Every line
costs time on each machine's first request, so each example teaches something that no other does.
"""

KINDS = """\
Some requests only ask for information. Others ask for an action, which changes something.

""" + "".join(
    f"Request: {request}\nAsks for: {kind}\n"
    for request, kind in (
        ("titles of the returned books", "information"),
        ("renew everything Wren has out", "action"),
        ("fetch the late fees for May and add them up", "information"),
        ("could you check in 12?", "action"),
        ("read notes.txt", "information"),
        ("shelf B is full, so Salt goes to C", "action"),
        ("lost books per shelf", "information"),
        ("book a taxi", "action"),
    )
)

SHAPES = """\
A request asks for one number, for some field of the records, or for whole records.

""" + "".join(
    f"Request: {request}\nAsks for: {shape}\n"
    for request, shape in (
        ("how many loans has Wren?", "number"),
        ("look for books on old maps", "records"),
        ("titles of the returned books", "field"),
        ("list the lost books", "records"),
        ("late fees of May, in euros", "number"),
        ("who borrowed book 12?", "field"),
        ("tell me about the reader wren", "records"),
        ("the ages of the readers in York", "field"),
        ("any notes on book 7?", "records"),
        ("days that Salt was out last year", "number"),
    )
)

READS = """\
Each request is matched to the function that gives the data for it.

Functions:
list_books: List the books
count_books
read_book(id)
get_fines(month): The fines of a month

Request: titles of the returned books
Function: list_books
Request: late fees for May
Function: get_fines
Request: author of 12
Function: read_book
Request: will it rain?
Function: none
Request: count the books on each shelf
Function: list_books
Request: how many are lost?
Function: count_books

Functions:
"""

CHANGES = """\
Each request is matched to the functions that do just that action, or to none.

Functions:
extend_loan(book_id, days): Extend a loan
return_book(book_id): Mark a book returned
add_note(book_id, text): Add a note to a book
update_reader(id, name, town)

Request: renew everything Wren has out
Function: extend_loan
Request: discard the books that are over 9 years old
Function: none
Request: note "torn" on 7 and check it in
Function: add_note, return_book
Request: Kit has moved, so put her in York
Function: update_reader
Request: rename book 12 to Salt
Function: none
Request: return the books that are on shelf B and over 9 days late
Function: return_book

Functions:
"""

RIGHT_FUNCTION = """\
Is the function the right one for the request? It is wrong if it does another action, or the \
opposite.

""" + "".join(
    f"Request: {request}\nFunction: {function}\nThe function is: {answer}\n"
    for request, function, answer in (
        ("renew each loan of Wren's that is due in May", "extend_loan: Extend a loan", "right"),
        ("reprint book 12", "discard_book: Discard a book", "wrong"),
        ("let Wren have book 3", "lend: Lend a book to a reader", "right"),
        ("reserve book 3 for Wren", "lend: Lend a book to a reader", "wrong"),
        ("toss all the torn ones", "discard_book: Discard a book", "right"),
        ("unblock reader 7", "block_reader: Block a reader", "wrong"),
        ("limit Kit to 5 loans", "update_reader: Update a reader", "right"),
        ("change the genre of 12 to crime", "set_book_shelf: Set a book's shelf", "wrong"),
        ("12 came back damaged, order it again", "cancel_order: Cancel an order", "wrong"),
        ("knock the fine of 7 down to 2 euros", "set_fine: Set a fine", "right"),
    )
)

SAME_REQUEST = """\
Do A and B ask for the same thing, in other words? If one has a condition that the other lacks, \
or wants another result, the answer is no.

""" + "".join(
    f"A: {one}\nB: {other}\nSame: {answer}\n"
    for one, other, answer in (
        ("number of lost books", "how many books have gone missing?", "yes"),
        ("signed poetry books", "poetry books", "no"),
        ("loans of Wren", "show me what Wren has borrowed, please", "yes"),
        ("loans of Wren", "how many loans has Wren?", "no"),
        ("total fines in York", "total fines in York last year", "no"),
        ("the dearest crime book", "which thriller costs the most", "yes"),
        ("readers with a loan", "readers without a loan", "no"),
        ("how many new readers are in York?", "count the readers in York", "no"),
        ("discard the torn books", "get rid of every book that is torn", "yes"),
    )
)

DIFFERENCE = """\
What does one request ask for that the other does not? Other words for the same thing are no \
difference.

""" + "".join(
    f"A: {one}\nB: {other}\nDifference: {answer}\n"
    for one, other, answer in (
        ("number of lost books", "how many books have gone missing?", "none"),
        ("signed poetry books", "which poetry books do we have?", "only A has signed"),
        ("loans of Wren", "show me what Wren has borrowed, please", "none"),
        ("loans of Wren", "how many loans has Wren?", "only B counts"),
        ("total fines in York", "total fines in York last year", "only B has last year"),
        ("the dearest crime book", "which thriller costs the most", "none"),
        ("readers with a loan", "readers without a loan", "only B has without"),
        ("how many readers in York are new?", "count the readers in York", "only A has new"),
        ("discard the torn books", "get rid of every book that is torn", "none"),
    )
)

_LIBRARY = """\
CREATE TABLE books (id, title, genre 'crime'|'poetry', added DATE, price_cents, tags LIST, \
shelf NULL);
CREATE TABLE readers (id, name, town, active BOOL);
CREATE TABLE loans (book_id REFERENCES books(id), reader_id REFERENCES readers(id), days, \
state 'out'|'returned'|'lost');
"""

_QUERY_EXAMPLES = (
    (
        "how many thrillers came in during May 2019?",
        "count(*) FROM books WHERE genre = 'crime' AND added LIKE '2019-05%'",
    ),
    ("show book 12", "* FROM books WHERE id = 12"),
    ("what is the weight of book 12?", "NULL"),
    ("List the title of all books sorted by price.", "title FROM books ORDER BY price_cents"),
    (
        "value of the poetry we hold, in dollars\n-- 'poetry' is a genre",
        "sum(price_cents) / 100.0 FROM books WHERE genre = 'poetry'",
    ),
    (
        "Which reader has the most loans of over 7 days?",
        "readers.name FROM readers JOIN loans ON loans.reader_id = readers.id "
        "WHERE loans.days > 7 GROUP BY readers.id ORDER BY count(*) DESC LIMIT 1",
    ),
    (
        "book ids of the 2 longest loans not yet returned\n-- 'returned' is a state",
        "book_id FROM loans WHERE state != 'returned' ORDER BY days DESC LIMIT 2",
    ),
    (
        "ids of signed books that were never lost\n-- has(tags, 'signed')\n-- 'lost' is a state",
        "id FROM books WHERE has(tags, 'signed') AND id NOT IN "
        "(SELECT book_id FROM loans WHERE state = 'lost')",
    ),
    (
        "titles lent to york readers\n-- 'York' is a town",
        "DISTINCT books.title FROM books JOIN loans ON loans.book_id = books.id "
        "JOIN readers ON loans.reader_id = readers.id WHERE readers.town = 'York'",
    ),
    ("age of the readers", "NULL"),
    ("which shelf is fullest", "shelf FROM books GROUP BY shelf ORDER BY count(*) DESC LIMIT 1"),
    (
        "list the unshelved books of the last 30 days",
        "* FROM books WHERE shelf IS NULL AND added >= date('now', '-30 days')",
    ),
    (
        "Which shelves have both a book over $20 and a book under $5?",
        "shelf FROM books WHERE price_cents > 2000 "
        "INTERSECT SELECT shelf FROM books WHERE price_cents < 500",
    ),
    (
        "Find the lowest and average price for each genre.",
        "genre, min(price_cents), avg(price_cents) FROM books GROUP BY genre",
    ),
    (
        "towns with at least 3 active readers",
        "town FROM readers WHERE active = TRUE GROUP BY town HAVING count(*) >= 3",
    ),
    ("renew 12 for a week\n-- Use extend_loan(book_id, days)", "extend_loan(12, 7)"),
    (
        "lend 12 to wren\n-- 'Wren Alder' is a name\n"
        "-- Use lend(book_id, reader_id, note OPTIONAL)",
        "lend(12, id) FROM readers WHERE name = 'Wren Alder'",
    ),
    (
        "discard the unshelved crime books\n-- 'crime' is a genre\n-- Use discard_book(book_id)",
        "discard_book(id) FROM books WHERE shelf IS NULL AND genre = 'crime'",
    ),
    (
        "move Salt to shelf B\n-- 'Salt' is a title\n"
        "-- Use edit(id, title OPTIONAL, shelf OPTIONAL)",
        "edit(id, shelf = 'B') FROM books WHERE title = 'Salt'",
    ),
)

QUERIES = (
    "-- SQLite. Each query selects only what its request asks for, or NULL if it cannot.\n"
    + _LIBRARY
    + "".join(f"\n-- Request: {request}\nSELECT {query};\n" for request, query in _QUERY_EXAMPLES)
    + "\n-- Another database.\n"
)

CALLS = """\
# Each request is met with one expression, which gives just what was asked for.
# If no function is made for it, the answer is None.

list_pages(pattern: str) -> list[str]  # The ids of the pages that match a glob
page_text(id: str) -> str  # The text of a page
save_page(id: str, text: str)  # Write a page
page_info(id: str) -> {title, editor, bytes}
get_editor(login: str) -> {name, town}
list_drafts(editor: str, folder: str) -> list[{id, title}]
search_pages(query: str, draft: bool = None) -> list[{id, title}]
count_pages(filter: {"kind": {"in_": ["MAP"|"ESSAY"]}} = None) -> int
page_log(since: str = None, limit: int = None)  # The latest edits
late_fee(days: int, rate: float, currency: str = None)  # Calculate the fee for a late book

# Request: What is the fee for 3 days late at 5%?
answer = late_fee(days=3, rate=0.05)
# Request: How many days does a parcel take to Oslo?
answer = None
# Request: look for pages on old maps
answer = search_pages(query="old maps")
# Request: how many essays are there?
answer = count_pages(filter={"kind": {"in_": ["ESSAY"]}})
# Request: how big is p7, in kilobytes?
answer = page_info(id="p7")["bytes"] / 1024
# Request: tell me about the editor wren
answer = get_editor(login="wren")
# Request: how many drafts are in wren/maps?
answer = len(list_drafts(editor="wren", folder="maps"))
# Request: what year does index.json give?
answer = json.loads(page_text(id="index.json"))["year"]
# Request: Who wrote the book Salt?
answer = None
# Request: pages in salt that mention Wren
answer = [p for p in list_pages(pattern="salt/*") if "Wren" in page_text(id=p)]
# Request: town of the editor of p1
answer = get_editor(login=page_info(id="p1")["editor"])["town"]
# Request: how many edits did Wren make?
reply = page_log()
# reply is 'Edits:\\npage: p7\\nby: Kit\\n\\npage: p2\\nby: Wren...'
answer = reply.count("by: Wren")
# Request: show the last 5 edits
reply = page_log(limit=5)
# reply is 'Edits:\\npage: p7\\nby: Kit\\n\\npage: p2\\nby: Wren...'
answer = reply
# Request: the 2 most edited pages
reply = page_log()
# reply is 'Edits:\\npage: p7\\nby: Kit\\n\\npage: p2\\nby: Wren...'
answer = collections.Counter(re.findall("page: (.+)", reply)).most_common(2)
# Request: the questions on page p1
reply = page_text(id="p1")
# reply is 'Salt\\n  Is it old?\\nIt is...'
answer = [line.strip() for line in reply.splitlines() if "?" in line]
# Request: put page p1 in capitals
answer = save_page(id="p1", text=page_text(id="p1").upper())

# Other functions.

"""
