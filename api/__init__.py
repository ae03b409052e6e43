"""What programs and people see: `analyze`, the client, and results in words."""
