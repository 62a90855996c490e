"""Reports and their images, from each layout that they come in."""
