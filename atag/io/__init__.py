"""Tables, archives, atomic files, downloads and HTML pages."""
