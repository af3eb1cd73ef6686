"""Annotating photos in a browser: `annotator` does the work, and `server` shows it on a page."""
