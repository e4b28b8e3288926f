"""Immutable definitions of flows, nodes, edges and needs, and their validation."""
