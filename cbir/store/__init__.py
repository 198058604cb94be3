"""The SQL catalogue, and the FAISS segments that are derived from it."""
