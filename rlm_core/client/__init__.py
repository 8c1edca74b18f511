"""Reaches the operations, in this process or at a team endpoint."""
