"""Where a lost vehicle is, from the track that it left."""
