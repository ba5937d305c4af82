"""Reading and writing tables, messages and bags."""
