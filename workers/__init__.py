"""The back office of a money-market fund, on generated data. See README.md."""
