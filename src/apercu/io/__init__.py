"""Users' files to values and back."""
