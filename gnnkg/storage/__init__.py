"""Run and study directories, their stored keys and migrations."""
