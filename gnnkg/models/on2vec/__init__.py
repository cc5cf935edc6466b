"""On2Vec (Chen et al., 2018), for ontologies."""
