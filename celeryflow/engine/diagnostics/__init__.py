"""Read-only explanations of the current state."""
