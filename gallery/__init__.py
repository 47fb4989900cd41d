"""Who is enrolled: reading scans and photos, enrolment, the store and erasure."""
