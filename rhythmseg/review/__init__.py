"""Reviewing a corpus in the browser: labels, proposals, and the loop between them."""
