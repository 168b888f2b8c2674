"""The second engine's methods. Each works on a problem `in_units`, and none is trusted."""
