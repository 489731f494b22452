//! Finding and installing a newer myco.
