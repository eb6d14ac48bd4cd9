"""The lessons, one a file. Its name is its address, so a file that has been released keeps its name."""
