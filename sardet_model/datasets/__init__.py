"""Labelled data sets: their layouts, their splits, and the samples that training draws."""
