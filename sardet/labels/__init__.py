"""Labels drawn on a georeferenced scene: for training, and for judging a search."""
