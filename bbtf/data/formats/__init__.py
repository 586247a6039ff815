"""One module for each format. Each opens its source as a `Table` or a `Matrix`."""
