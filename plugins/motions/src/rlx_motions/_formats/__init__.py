"""One reader for each format. Each gives a `Recording`: the numbers as the file has them."""
