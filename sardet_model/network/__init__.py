"""LRMSNet, with its parts named as in the paper."""
