"""The hot loops, and all that uses lanes and unchecked pointers."""
