//! myco's behaviour, seen from outside the real binary.

mod support;

mod agent;
mod config;
mod crew;
mod editor;
mod endurance;
mod extensions;
mod guards;
mod layout;
mod lsp;
mod models;
mod remote;
mod repl;
mod search;
mod stored;
mod tools;
mod update;
