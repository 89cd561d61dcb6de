"""Every model through every interface, beside its fastest peer."""
