"""Imports the published checkpoint of BFM-Zero."""
