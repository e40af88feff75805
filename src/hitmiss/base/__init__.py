"""Errors, arrays and tables that every other package builds on."""
