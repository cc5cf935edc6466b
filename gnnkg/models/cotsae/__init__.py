"""COTSAE (Yang et al., 2020), for entity alignment."""
