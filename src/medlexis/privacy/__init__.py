"""Protecting patients: masking identifiers, keyed hashes of patients, and thresholds by patient."""
