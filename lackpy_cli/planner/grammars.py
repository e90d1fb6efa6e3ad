"""The grammars of the local model's answers, in llama.cpp's GBNF. Every name in them exists."""

import json
from collections.abc import Iterable

from lackpy_cli.planner.schema import identifier, quoted, shown_arguments, shown_columns
from lackpy_cli.planner.tables import Tables
from lackpy_cli.planner.words import Request
from lackpy_cli.program.signatures import python_name
from lackpy_cli.spec.specs import ArgSpec, ToolSpec
from lackpy_cli.spec.types import parse_type

END = '"\\n"+'
ANY_LINE = f'root ::= " " [^\\n]+ {END}'
ANY_LINE_BUT_NONE = f'root ::= " " [^N \\n] [^\\n]* {END}'
YES_OR_NO = f'root ::= (" yes" | " no") {END}'

_FUNCTIONS = (
    "count sum avg min max abs round length lower upper substr coalesce date datetime strftime "
    "julianday"
)
_SQL = r"""
query ::= "SELECT" selection
selection ::= " " "DISTINCT "? results from (" " set-operator " " query)?
set-operator ::= "UNION" | "INTERSECT" | "EXCEPT"
results ::= (table ".")? "*" | result (", " result)*
result ::= value (" AS " label)?
label ::= [a-z] [a-z_]+
from ::= " FROM " source join* (" WHERE " condition)? group? order? limit?
source ::= (table | "(" query ")") (" AS"? " " alias)?
join ::= " LEFT"? " JOIN " source " ON " condition
group ::= " GROUP BY " values (" HAVING " condition)?
order ::= " ORDER BY " ordering (", " ordering)*
ordering ::= (value | label) (" ASC" | " DESC")?
limit ::= " LIMIT " number (" OFFSET " number)?
condition ::= test ((" AND " | " OR ") test)*
test ::= "NOT "? (value comparison? | "(" condition ")" | "EXISTS (" query ")")
comparison ::= " " ([=<>] | [!<>] "=" | "<>") " " value | " IS " "NOT "? "NULL" | " NOT"? range
range ::= " LIKE " text | " IN (" (query | values) ")" | " BETWEEN " value " AND " value
values ::= value (", " value)*
value ::= term (" " ([-+*/] | "||") " " term)*
term ::= constant | column | function "(" ("*" | "DISTINCT "? values) ")" | group-of | case
group-of ::= "(" (query | value) ")"
case ::= "CASE WHEN " condition " THEN " value (" ELSE " value)? " END"
column ::= (alias ".")? name | qualified
alias ::= [a-z] | "T" [1-9]
constant ::= text | number | "TRUE" | "FALSE"
constants ::= constant | "(" constant (", " constant)+ ")"
text ::= "'" ([^'\n] | "''")* "'"
number ::= "-"? [0-9]+ ("." [0-9]+)?
"""
_PYTHON = r"""
str ::= "\"" ([^"\\\n] | "\\" [^\n])* "\""
int ::= "-"? [0-9]+
float ::= int ("." [0-9]+)? ([eE] [-+]? [0-9]+)?
bool ::= "True" | "False"
list ::= "[" (value (", " value)*)? "]"
dict ::= "{" (str ": " value (", " str ": " value)*)? "}"
value ::= str | float | bool | list | dict
"""


def _one_of(texts: Iterable[str]) -> str:
    choices = (json.dumps(text, ensure_ascii=False) for text in dict.fromkeys(texts))
    return f"({' | '.join(choices)})"


def query(tables: Tables, request: Request, changes: list[ToolSpec]) -> str:
    """What may follow SELECT. With `changes`, the results are the calls of just those tools."""
    names, qualified = [], []
    for table in tables.values():
        own = [identifier(column.name) for column in shown_columns(table, request)]
        qualified.append(f"{_one_of([identifier(table.name) + '.'])} {_one_of(own)}")
        names += own
    root = '(selection | " NULL")'
    if changes:
        # A call that names a column needs a table to take it from.
        standalone = _calls(changes, request, '(constants | "(" query ")")')
        root = f'" " ({standalone} | {_calls(changes, request, "(constants | value)")} from)'
    rules = {
        "root": f'{root} ";" {END}',
        "function": _one_of([*_FUNCTIONS.split(), *_FUNCTIONS.upper().split()]),
        "name": _one_of(names),
        "qualified": " | ".join(qualified),
        "table": _one_of(map(identifier, tables)),
    }
    return _SQL + "".join(f"{name} ::= {rule}\n" for name, rule in rules.items())


def _calls(changes: list[ToolSpec], request: Request, value: str) -> str:
    def argument(arg: ArgSpec) -> str:
        is_choice = arg.enum and parse_type(arg.type).present.name == "str"
        given = _one_of(map(quoted, arg.enum or ())) if is_choice else value
        if arg.required:
            return given
        return f"{_one_of([identifier(arg.name) + ' = '])} {given}"

    calls = []
    for spec in changes:
        shown = shown_arguments(spec, request)
        required = ' ", " '.join(argument(arg) for arg in shown if arg.required)
        optional = " | ".join(argument(arg) for arg in shown if not arg.required)
        listed = required
        if optional:
            first = required or f"({optional})"
            listed = f'({first} (", " ({optional}))*){"" if required else "?"}'
        call = f'{_one_of([spec.name + "("])} {listed} ")"'
        calls.append(f'{call} (", " {call})*')
    return ' ", " '.join(calls)


def action(reads: list[str] | None, changes: list[str] | None, listers: list[str]) -> str:
    """With no `reads` to choose from, a question needs only that word. None rules a kind out."""

    def some_of(names: list[str]) -> str:
        named = f' | {_one_of(names)} (", " {_one_of(names)}){{0,2}}' if names else ""
        return f'", " ("none"{named})'

    kinds = []
    if reads is not None:
        kinds.append(f'" question" {some_of(reads) if reads else ""}')
    if changes is not None:
        # A change to several records makes the model think of the list first.
        first = f'(", " {_one_of(listers)})?' if listers else ""
        kinds.append(f'" change" {first} {some_of(changes)}')
    return f"root ::= ({' | '.join(kinds)}) {END}"


def keywords(words: list[str]) -> str:
    return f'root ::= (" " {_one_of([*words, "list"])}){{1,5}} {END}'


def call(specs: Iterable[ToolSpec], *, or_none: bool = True) -> str:
    """One call, with constants of the right types for its arguments."""
    calls = ['"None"'] if or_none else []
    for spec in specs:
        argument = f"({' | '.join(map(_keyword_argument, spec.args))})"
        listed = f'({argument} (", " {argument})*)?' if spec.args else ""
        calls.append(f'{_one_of([spec.name + "("])} {listed} ")"')
    return f'root ::= " " ({" | ".join(calls)}) {END}{_PYTHON}'


def _keyword_argument(arg: ArgSpec) -> str:
    kind = parse_type(arg.type).present.name
    value = kind if kind in ("str", "int", "float", "bool", "list", "dict") else "value"
    if arg.enum and kind == "str":
        value = _one_of(json.dumps(each, ensure_ascii=False) for each in arg.enum)
    return f"{_one_of([python_name(arg.name) + '='])} {value}"


def scope(spec: ToolSpec, words: list[str]) -> str:
    """One call, with a word of the request for each argument."""
    arguments = [f"{_one_of([python_name(arg.name) + '='])} word" for arg in spec.args]
    listed = ' ", " '.join(arguments)
    quoted_words = _one_of(json.dumps(word, ensure_ascii=False) for word in words)
    call = f'{_one_of([f" {spec.name}("])} {listed} ")"'
    return f'root ::= {call} {END}\nword ::= {quoted_words} | "None"'
