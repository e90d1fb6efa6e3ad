"""What a tool is: specs, types, names, and the contract of a provider."""
