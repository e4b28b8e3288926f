"""What a worker does with a message: claim a step, execute it, and complete it."""
