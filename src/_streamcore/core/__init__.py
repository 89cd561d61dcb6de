"""The contracts that every kernel builds on: state, rows, learners, losses and rates."""
