"""Open a product: amplitude strips, where it has data, and where its pixels lie."""
