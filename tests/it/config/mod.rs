//! Config, trust and secrets.
