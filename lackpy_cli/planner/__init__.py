"""Turn a request in words into a program. docs/delegate.md describes the steps.

- `planner` finds a saved or cached program, or else has a model write one.
- `loop` is the same for every model: it writes, lackpy rehearses, and what failed goes back.
- `chat` and `embedded` show each kind of model what it needs, and get its answer.
- `tables`, `compiler` and `fetch` let that answer be a query, which runs as it was written.
- `guards` refuses a program, and `doubts` questions one, by what its rehearsal shows.
"""
