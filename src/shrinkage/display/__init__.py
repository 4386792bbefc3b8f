"""Plain tables in; terminal text, notebook HTML and plots out."""
