"""The state machine and the scheduling policies. Nothing here performs I/O or reads a clock."""
