"""Named datasets: bundled, downloaded or generated."""
