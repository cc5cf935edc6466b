"""NBFNet (Zhu et al., 2021)."""
