"""What the text of one cell means: a number, a date, or a spelling of a category."""
