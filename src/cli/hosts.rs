//! `myco hosts`.
