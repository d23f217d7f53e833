"""Builds certificates, SMT-LIB files and explanations. Nothing here is trusted: `checker` judges the result."""
