"""Ways in and out: other libraries, plots and files."""
