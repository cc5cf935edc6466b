"""Predictions, explanations, suggestions and exports of a trained model."""
