"""The public classes. They validate arguments and delegate to the engine."""
