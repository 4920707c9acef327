"""The classic curiosity experiments: small environments and the agents studied on them."""
