"""Training a run, and the public interface of a finished one."""
