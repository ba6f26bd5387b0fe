"""Traced vector IR: the reduce loop, and the folds that it runs."""
