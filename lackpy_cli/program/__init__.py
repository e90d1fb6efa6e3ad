"""Check a program and run it in the sandbox, with approval and a trace."""
