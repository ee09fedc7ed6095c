"""Training: label assignment, the loss, optimisers and the loop."""
