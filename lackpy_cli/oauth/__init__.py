"""OAuth as a client: logins, token exchange, and finding an issuer."""
