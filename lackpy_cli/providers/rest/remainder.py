"""The headers in which servers count a list's items."""

TOTAL_HEADERS = ("x-total-count", "x-total", "x-wp-total")
