"""Combining tables that have learned side by side."""
