"""The guardrail: checkpoints that judge each window, and undo a bad one."""
