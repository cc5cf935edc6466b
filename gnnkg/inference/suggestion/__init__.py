"""Graph-wide ranking of missing triples, with scores that are comparable between queries."""
