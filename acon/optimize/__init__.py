"""Improving a policy: the loop, the reflector, the curator, selection and the gate."""
