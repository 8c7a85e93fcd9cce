"""The scores, and the table that names them."""
