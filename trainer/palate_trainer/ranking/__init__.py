"""Teaching the ranker: questions from a site's own past, and the network that answers them."""
