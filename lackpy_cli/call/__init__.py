"""What a running call has: its context, variables, secrets, notices and threads."""
