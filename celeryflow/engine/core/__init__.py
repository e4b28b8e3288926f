"""The engine object, its ports, and the unit of work through which every use case changes runs."""
