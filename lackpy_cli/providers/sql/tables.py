"""What a database says of its tables."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Comparison(StrEnum):
    """What it takes to compare a column with a value that a result showed for it."""

    PLAIN = "plain"
    DECIMAL = "decimal"
    SINGLE_PRECISION = "single precision"
    BINARY = "binary"
    """Results show it in Base64."""
    JSON = "json"
    TEXT = "text"
    """Its type has no equality of its own, so its text is compared."""


@dataclass
class Column:
    name: str
    sql_type: str
    type: str
    """The type expression of its values in a result, without `| None`."""
    nullable: bool = True
    comparison: Comparison = Comparison.PLAIN
    primary_key: bool = False
    references: str | None = None
    """The TABLE.COLUMN that its foreign key points to."""
    description: str = ""

    def to_record(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "type": self.sql_type,
            "nullable": self.nullable,
            "primary_key": self.primary_key,
            "references": self.references,
            "description": self.description,
        }


@dataclass
class Table:
    name: str
    """With its schema in front, where a query would need that."""
    sql_name: str
    """Quoted, for a statement."""
    is_view: bool = False
    description: str = ""
    columns: list[Column] = field(default_factory=list)
    select_list: str = "*"
    problem: str = ""
    """Why its columns are unknown, as for a view of a table that is gone."""
