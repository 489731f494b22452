//! myco, a coding agent for the terminal. Modules stand in dependency order: each imports only
//! those above it. docs/architecture.md is the map.
#![cfg_attr(
    not(feature = "agent"),
    expect(dead_code, unused_imports, reason = "a host leaves the asking half of shared modules unused")
)]

mod base;

mod call;

mod tool;

mod event;

mod rpc;

mod host;

#[cfg(feature = "agent")]
mod config;

#[cfg(feature = "agent")]
mod http;

#[cfg(feature = "agent")]
mod schema;

#[cfg(feature = "agent")]
mod auth;

#[cfg(feature = "agent")]
mod model;

#[cfg(feature = "agent")]
mod session;

#[cfg(feature = "agent")]
mod access;

#[cfg(feature = "agent")]
mod hooks;

#[cfg(feature = "agent")]
mod remote;

#[cfg(feature = "agent")]
mod web;

#[cfg(feature = "agent")]
mod semantic;

#[cfg(feature = "agent")]
mod memory;

#[cfg(feature = "agent")]
mod mcp;

#[cfg(feature = "agent")]
mod extension;

#[cfg(feature = "agent")]
mod update;

#[cfg(feature = "agent")]
mod agent;

#[cfg(feature = "agent")]
mod crew;

#[cfg(feature = "agent")]
mod app;

#[cfg(feature = "agent")]
mod ui;

mod cli;

fn main() -> std::process::ExitCode {
    cli::main().into()
}
