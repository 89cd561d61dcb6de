"""Many settings in one pass over one parse."""
