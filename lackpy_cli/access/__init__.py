"""Who a caller of `serve` is, and what their roles let them do."""
