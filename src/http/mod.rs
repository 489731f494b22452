//! Blocking HTTP with cancellation, and server-sent events.
