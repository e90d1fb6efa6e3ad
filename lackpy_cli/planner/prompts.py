"""The fixed openings of the local model's prompts, and the grammars of its answers.

Each is a text that the model only has to go on with, so no chat template is needed. Every line
costs time on each machine's first request, so each example teaches something that no other does.
"""

import json
from collections.abc import Iterable

from lackpy_cli.core.spec.specs import ToolSpec
from lackpy_cli.core.spec.types import parse_type
from lackpy_cli.planner.schema import identifier, shown_columns
from lackpy_cli.planner.tables import Tables
from lackpy_cli.planner.words import Request
from lackpy_cli.program.signatures import python_name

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

LIBRARY = """\
CREATE TABLE books (id, title, genre 'crime'|'poetry', added DATE, pages, tags LIST, shelf NULL);
CREATE TABLE readers (id, name, town);
CREATE TABLE loans (book_id REFERENCES books(id), reader_id REFERENCES readers(id), returned BOOL);
"""

QUERY_EXAMPLES = (
    (
        "how many thrillers came in during May 2019?",
        "SELECT count(*) FROM books WHERE genre = 'crime' AND added LIKE '2019-05%';",
    ),
    ("show book 12", "SELECT * FROM books WHERE id = 12;"),
    ("what is the weight of book 12?", "SELECT NULL;"),
    (
        "which town has the most readers?",
        "SELECT town FROM readers GROUP BY town ORDER BY count(*) DESC LIMIT 1;",
    ),
    (
        "names of whoever still has salt\n-- title = 'Salt'",
        "SELECT readers.name FROM readers JOIN loans ON loans.reader_id = readers.id JOIN books ON "
        "books.id = loans.book_id WHERE books.title = 'Salt' AND loans.returned = 0;",
    ),
    (
        "ids of signed books nobody ever borrowed\n-- tags = 'signed'",
        "SELECT id FROM books WHERE tags = 'signed' AND id NOT IN (SELECT book_id FROM loans);",
    ),
    (
        "list the unshelved books of the last 30 days",
        "SELECT * FROM books WHERE shelf IS NULL AND added >= date('now', '-30 days');",
    ),
    (
        "shelves with both crime and poetry",
        "SELECT shelf FROM books WHERE genre = 'crime' INTERSECT "
        "SELECT shelf FROM books WHERE genre = 'poetry';",
    ),
    ("total pages per genre", "SELECT genre, sum(pages) FROM books GROUP BY genre;"),
    (
        "renew 12 for a week\n-- Use extend_loan(book_id, days)",
        "SELECT extend_loan(book_id = 12, days = 7);",
    ),
    (
        "give all poetry 3 more days\n-- Use extend_loan(book_id, days)",
        "SELECT extend_loan(book_id = id, days = 3) FROM books WHERE genre = 'poetry';",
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

def list_pages(book: str) -> list[str]:
    """The ids of a book's pages"""
def page_text(id: str) -> str:
    """The text of a page"""
def late_fee(days: int, rate: float, currency: str = None):
    """Calculate the fee for a late book"""

# Request: What is the fee for 3 days late at 5%?
answer = late_fee(days=3, rate=0.05)
# Request: How many days does a parcel take to Oslo?
answer = None
# Request: how many words are on page p7?
answer = len(page_text(id="p7").split())
# Request: the year in page p1, which is JSON
answer = json.loads(page_text(id="p1"))["year"]
# Request: Who wrote the book Salt?
answer = None
# Request: pages of Salt that mention Wren
answer = [p for p in list_pages(book="Salt") if "Wren" in page_text(id=p)]

# Other functions.

'''

ANY_LINE = 'root ::= " " [^\\n]+ "\\n"+'

_SQL_WORDS = """
SELECT DISTINCT FROM LEFT ON WHERE AND OR NOT IN IS NULL LIKE BETWEEN EXISTS GROUP ORDER BY
HAVING ASC DESC LIMIT OFFSET UNION INTERSECT EXCEPT CASE WHEN THEN ELSE END TRUE FALSE
"""
_SQL_FUNCTIONS = """
count sum avg min max abs round length lower upper substr coalesce date datetime strftime julianday
"""
_SQL = r"""
root ::= " "? (word? gap)* word? ";" "\n"+
gap ::= [ (),*=<>!+/%|-]
word ::= keyword | function | name | qualified | "JOIN "? table (" AS"? " " alias)? | text | number
alias ::= [a-z] | "T" [1-9]
text ::= "'" ([^'\n] | "''")* "'"
number ::= [0-9]+ ("." [0-9]+)?
"""
_VALUES = r"""
str ::= "\"" ([^"\\\n] | "\\" [^\n])* "\""
int ::= "-"? [0-9]+
float ::= int ("." [0-9]+)? ([eE] [-+]? [0-9]+)?
bool ::= "True" | "False"
list ::= "[" (value (", " value)*)? "]"
dict ::= "{" (str ": " value (", " str ": " value)*)? "}"
value ::= str | float | bool | list | dict
"""


def one_of(texts: Iterable[str]) -> str:
    return " | ".join(json.dumps(text, ensure_ascii=False) for text in dict.fromkeys(texts))


def query_grammar(tables: Tables, request: Request, changes: list[ToolSpec]) -> str:
    """Any SQL whose every name exists. The model's own sense of syntax is good enough."""
    names = [identifier(name) for spec in changes for name in spec.arg_names]
    qualified = ['alias "." name']
    for table in tables.values():
        own = [identifier(column.name) for column in shown_columns(table, request)]
        qualified.append(f"{one_of([identifier(table.name) + '.'])} ({one_of([*own, '*'])})")
        names += own
    functions = [*_SQL_FUNCTIONS.split(), *_SQL_FUNCTIONS.upper().split()]
    rules = {
        "keyword": one_of(_SQL_WORDS.split()),
        "function": one_of([*functions, *(spec.name for spec in changes)]),
        "name": one_of([*names, "NULL"]),
        "qualified": " | ".join(qualified),
        "table": one_of([*map(identifier, tables), "NULL"]),
    }
    return _SQL + "".join(f"{name} ::= {rule}\n" for name, rule in rules.items())


def action_grammar(reads: list[str], changes: list[str] | None) -> str:
    """With no `reads` to choose from, a question needs only that word. None rules changes out."""
    question = '" question"'
    if reads:
        question += f' (", none" | (", " ({one_of(reads)})){{1,3}})'
    if changes is None:
        return f'root ::= {question} "\\n"+'
    change = f'" change" (", " ({one_of([*changes, "none"])})){{1,3}}'
    return f'root ::= ({question} | {change}) "\\n"+'


def keyword_grammar(words: list[str]) -> str:
    return f'root ::= (" " ({one_of([*words, "list"])})){{1,5}} "\\n"+'


def call_grammar(specs: Iterable[ToolSpec]) -> str:
    """One call, with constants of the right types for its arguments."""
    calls = []
    for spec in specs:
        arguments = []
        for arg in spec.args:
            kind = parse_type(arg.type).present.name
            value = kind if kind in ("str", "int", "float", "bool", "list", "dict") else "value"
            if arg.enum and kind == "str":
                value = f"({one_of(json.dumps(each, ensure_ascii=False) for each in arg.enum)})"
            arguments.append(f"{one_of([python_name(arg.name) + '='])} {value}")
        argument = f"({' | '.join(arguments)})"
        listed = f'({argument} (", " {argument})*)?' if arguments else ""
        calls.append(f'{one_of([spec.name + "("])} {listed} ")"')
    return f'root ::= " " ("None" | {" | ".join(calls)}) "\\n"+{_VALUES}'
