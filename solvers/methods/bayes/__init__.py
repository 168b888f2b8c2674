"""Vector approximate message passing with a learnt prior."""
