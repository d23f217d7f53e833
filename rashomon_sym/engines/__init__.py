"""The search engines. They see only lowered problems."""
