"""Test a bonus on small synthetic inputs before it is trained."""
