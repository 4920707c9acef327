"""Networks, optimisation and serialisation for agents and bonuses."""
