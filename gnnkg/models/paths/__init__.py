"""Path rule mining, candidate retrieval and a learned reranker."""
