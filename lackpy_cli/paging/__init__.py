"""Lists that come in pages, from any tool: read them whole, or say that they are not.

- `records` finds the list in a reply, or in a declared type.
- `page` reads what one reply says about the rest of its list.
- `parameters` knows the arguments by which a tool hands out its pages.
- `endpoint` is one call as the others see it, and warns of a reply that is only a part.
- `steps` works out the request for the next page, `pager` reads the pages, `listing` joins them.
- `calls` does this for a call of any tool. `rest` brings its own `Endpoint`, since it can also
  read headers and follow links.
"""

from lackpy_cli.paging.calls import ARGUMENT, EVERY, call
from lackpy_cli.paging.endpoint import is_cut_short, sign_of_more
from lackpy_cli.paging.page import is_paging_header
from lackpy_cli.paging.parameters import Role, role_of, roles
from lackpy_cli.paging.records import (
    Expectation,
    expected,
    is_paging_name,
    records_at,
    records_path,
)
from lackpy_cli.paging.steps import Paginate, search

__all__ = [
    "ARGUMENT",
    "EVERY",
    "Expectation",
    "Paginate",
    "Role",
    "call",
    "expected",
    "is_cut_short",
    "is_paging_header",
    "is_paging_name",
    "records_at",
    "records_path",
    "role_of",
    "roles",
    "search",
    "sign_of_more",
]
