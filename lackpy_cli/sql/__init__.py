"""SQL over records in memory, and what it shares with the SQL provider."""
