"""The grammars of the local model's answers, in llama.cpp's GBNF. Every name in them exists."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lackpy_cli.planner.tables import Column, Table, identifier, quoted
from lackpy_cli.program.signatures import literal, parameters, python_name
from lackpy_cli.spec.specs import ArgSpec, ToolSpec
from lackpy_cli.spec.types import json_kinds

END = '"\\n"+'
REST_OF_LINE = f"root ::= [^\\n]* {END}"
MAX_SCHEMA_DEPTH, MAX_PAIRS = 6, 12

_SQL_FUNCTIONS = (
    "count sum avg min max abs round length lower upper trim substr instr replace coalesce nullif "
    "date datetime strftime julianday group_concat json_array_length rank row_number"
)
_SQL = r"""
query ::= "SELECT" selection
selection ::= " " "DISTINCT "? results from (" " set-operator " " query)?
set-operator ::= "UNION" " ALL"? | "INTERSECT" | "EXCEPT"
results ::= (table ".")? "*" | result (", " result)*
result ::= value (" AS " label)?
label ::= [a-z] [a-z_]+
from ::= " FROM " source join* (" WHERE " condition)? group? order? limit?
source ::= (table | "(" query ")") (" AS"? " " alias)?
join ::= " LEFT"? " JOIN " source " ON " condition
group ::= " GROUP BY " values (" HAVING " condition)?
order ::= " ORDER BY " orderings
orderings ::= (value | label) (" ASC" | " DESC")? (", " orderings)?
limit ::= " LIMIT " number (" OFFSET " number)?
condition ::= test ((" AND " | " OR ") test)*
test ::= "NOT "? (value comparison? | "(" condition ")" | "EXISTS (" query ")" | has)
has ::= "has(" column ", " text ")"
comparison ::= " " ([=<>] | [!<>] "=" | "<>") " " value | " IS " "NOT "? "NULL" | " NOT"? range
range ::= " LIKE " text | " IN (" (query | values) ")" | " BETWEEN " value " AND " value
values ::= value (", " value)*
value ::= term (" " ([-+*/%] | "||") " " term)*
term ::= constant | column | call | "(" (query | value) ")" | case | cast
call ::= function "(" ("*" | "DISTINCT "? values)? ")" (" OVER (" window ")")?
window ::= ("PARTITION BY " values " "?)? ("ORDER BY " orderings)?
case ::= "CASE" (" WHEN " condition " THEN " value)+ (" ELSE " value)? " END"
cast ::= "CAST(" value " AS " ("INTEGER" | "REAL" | "TEXT") ")"
column ::= (alias ".")? name | qualified
alias ::= [a-z] | [Tt] [1-9]
constant ::= text | number | "TRUE" | "FALSE"
constants ::= constant | "(" constant (", " constant)+ ")"
text ::= "'" ([^'\n] | "''")* "'"
number ::= "-"? [0-9]+ ("." [0-9]+)?
"""
_BUILTINS = "len sum min max sorted list set dict int float str round any all next abs zip"
_PYTHON = r"""
expression ::= "not "? operand (" " operator " " "not "? operand)*
operator ::= [-+*/%<>] | [=!<>] "=" | "//" | "and" | "or" | "not "? "in" | "is" | "if" | "else"
operand ::= (computed | str | float | "True" | "False" | "None" | brackets) trailer*
computed ::= tool-call | builtin "(" arguments ")" | variable
variable ::= [a-z_]{1,12}
brackets ::= "[" items? "]" | "(" items ")" | "{" expression (": " expression)? loops "}"
items ::= expression (loops | (", " expression)*)
loops ::= (" for " variable (", " variable)? " in " expression)+
trailer ::= "[" expression? (":" expression?)? "]" | "." [a-zA-Z_]+ ("(" arguments? ")")?
arguments ::= argument (", " argument)* | expression loops (", " argument)?
argument ::= ([a-z]+ "=")? ("lambda " variable ": " "-"?)? expression
found ::= computed trailer* (" " [-+*/] " " operand)*
str ::= "r"? "\"" ([^"\\\n] | "\\" [^\n])* "\""
int ::= "-"? [0-9]+
float ::= int ("." [0-9]+)? ([eE] [-+]? [0-9]+)?
bool ::= "True" | "False"
any ::= str | float | bool | "[" (any (", " any)*)? "]" | "{" (pair (", " pair)*)? "}"
pair ::= str ": " any
"""


def _one_of(texts: Iterable[str]) -> str:
    choices = (json.dumps(text, ensure_ascii=False) for text in dict.fromkeys(texts))
    return f"({' | '.join(choices)})"


def _rules(rules: Mapping[str, str]) -> str:
    return "".join(f"{name} ::= {rule}\n" for name, rule in rules.items())


def choice(names: Iterable[str], most: int = 1) -> str:
    """One of some names, or up to `most` of them."""
    name = _one_of(names)
    return f'root ::= " " {name} (", " {name}){{0,{most - 1}}} {END}'


def query(
    shown: Mapping[Table, list[Column]],
    changes: Sequence[ToolSpec],
    ids: Mapping[tuple[str, str], list[Any]],
    *,
    after_results: bool = False,
    needs_where: bool = False,
) -> str:
    """What may follow SELECT, or its results.

    With `changes`, the results are the calls of just those tools. `ids` has, by tool and
    argument, the only constants that may name a record.
    """
    names = {table: [identifier(column.name) for column in shown[table]] for table in shown}
    root = "from" if after_results else '(selection | " NULL")'
    if changes:
        # A call that names a column needs a table to take it from.
        alone, from_table = (
            _sql_calls(changes, ids, other) for other in ('"(" query ")"', "stored")
        )
        clauses = '" FROM " source join* " WHERE " condition' if needs_where else "from"
        root = f'" " ({alone} | "DISTINCT "? {from_table} {clauses})'
    qualified = [f"{_one_of([identifier(t.name) + '.'])} {_one_of(names[t])}" for t in shown]
    return _SQL + _rules(
        {
            "root": f'{root} ";" {END}',
            "stored": '(column | "(" query ")") (" " [-+*/] " " term)*',
            "function": _one_of([*_SQL_FUNCTIONS.split(), *_SQL_FUNCTIONS.upper().split()]),
            "name": _one_of(name for own in names.values() for name in own),
            "qualified": " | ".join(qualified),
            "table": _one_of(identifier(table.name) for table in shown),
        }
    )


def _sql_calls(
    changes: Sequence[ToolSpec], ids: Mapping[tuple[str, str], list[Any]], computed: str
) -> str:
    def argument(spec: ToolSpec, arg: ArgSpec) -> str:
        known = ids.get((spec.name, arg.name), arg.enum)
        constants = ["constants"] if known is None else [_one_of(map(quoted, known))] * bool(known)
        given = f"({' | '.join([*constants, computed])})"
        return given if arg.required else f"{_one_of([identifier(arg.name) + ' = '])} {given}"

    calls = []
    for spec in changes:
        call = _call(spec, {arg.name: argument(spec, arg) for arg in spec.args})
        calls.append(f'{call} (", " {call})*')
    return ' ", " '.join(calls)


def _call(spec: ToolSpec, arguments: Mapping[str, str]) -> str:
    """The required arguments in their order, and then any of the others."""
    listed = ' ", " '.join(arguments[arg.name] for arg in parameters(spec) if arg.required)
    if optional := " | ".join(arguments[arg.name] for arg in spec.args if not arg.required):
        more = f'(", " ({optional})){{0,{sum(not arg.required for arg in spec.args)}}}'
        listed = f"{listed} {more}" if listed else f"(({optional}) {more})?"
    return f'{_one_of([spec.name + "("])} {listed} ")"'


def python(specs: Sequence[ToolSpec], *, one_call: bool = False) -> str:
    """An expression, or else just one call. Each tool's arguments follow their schemas."""
    calls: list[str] = []
    names: dict[str, str] = {}
    for spec in specs:
        arguments = {}
        for arg in spec.args:
            value = _value(arg.json_schema(spec.types), MAX_SCHEMA_DEPTH, names)
            value = value if one_call else f"({value} | found)"
            arguments[arg.name] = f"{_one_of([python_name(arg.name) + '='])} {value}"
        calls.append(_call(spec, arguments))
    body = '(tool-call | "None")' if one_call else 'expression (", " tool-call)*'
    rules = {"tool-call": " | ".join(calls), "builtin": _one_of(_BUILTINS.split())}
    parts = {name: rule for rule, name in names.items()}
    return _PYTHON + _rules({"root": f'" " {body} {END}'} | rules | parts)


def _value(schema: Any, depth: int, names: dict[str, str]) -> str:
    """A Python literal that fits a JSON Schema.

    `names` gains a name for each part that repeats, or the grammar would double at every level.
    """

    def listed(rule: str, more: str) -> str:
        name = names.setdefault(rule, f"part-{len(names)}")
        return f'{name} (", " {name}){more}'

    if not isinstance(schema, dict) or not depth:
        return "any"
    if choices := [choice for choice in schema.get("enum") or () if choice is not None]:
        return _one_of(map(literal, choices))
    alternatives = schema.get("anyOf") or schema.get("oneOf") or ()
    options = [_value(each, depth - 1, names) for each in alternatives]
    for kind in sorted(json_kinds(schema) - {"null"}) if not options else ():
        if kind == "array":
            options.append(f'"[" {listed(_value(schema.get("items"), depth - 1, names), "*")} "]"')
        elif kind == "object" and (properties := schema.get("properties")):
            pairs = [
                f"{_one_of([literal(name) + ': '])} {_value(inner, depth - 1, names)}"
                for name, inner in properties.items()
            ]
            more = f"{{0,{min(len(pairs), MAX_PAIRS) - 1}}}"
            options.append(f'"{{" {listed(" | ".join(pairs), more)} "}}"')
        else:
            plain = {"string": "str", "integer": "int", "number": "float", "boolean": "bool"}
            options.append(plain.get(kind, "any"))
    return f"({' | '.join(options)})" if options else "any"
