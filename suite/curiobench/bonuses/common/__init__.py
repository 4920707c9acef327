"""Base classes and memories that several bonuses use."""
