"""How a trial calls its method: the facts, the form of A, a warm start, and an early stop."""
