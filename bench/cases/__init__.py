"""One module per topic. Peers are imported inside the cases that need them."""
