"""Creating runs, and moving them forward when their conditions and constraints allow."""
