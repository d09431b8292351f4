"""`make hardware`: finds out all that it can about a GPU within a time budget."""
