"""What the pool's rows show through their nearest neighbors: clusters, and the moves that lead from row to row."""
