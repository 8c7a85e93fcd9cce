"""The live layout editor: a page, and the server that paints for it."""
