"""Trains a model on parallel documents."""
