"""Evaluation: metrics and the pictures that explain them."""
