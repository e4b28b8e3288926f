"""Test flows with the real engine, on a clock that you move."""

# Lazy, since every pytest run imports this package for its plugin.
lazy from celeryflow.testing.simulation import Simulation, simulate

__all__ = ["Simulation", "simulate"]
