//! Getting a key through the browser, in OpenRouter's way: the user approves, and a code is traded for a lasting key.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use crossbeam_channel::Receiver;
use serde::{Deserialize, Serialize};

use super::browser::{self, ProofKey, Redirect};
use crate::base::{Cancel, Environment, text};
use crate::http::Client;

/// From the root of the server.
pub const PAGE: &str = "/auth";
/// Below the base URL.
pub const KEYS_PATH: &str = "/auth/keys";

const PATIENCE: Duration = Duration::from_secs(30);
const MAX_ANSWER_BYTES: usize = 64 << 10;

pub struct SignIn {
    /// The page on which the user approves.
    pub address: String,
    proof: ProofKey,
    redirect: Redirect,
}

#[derive(Serialize)]
struct Trade<'a> {
    code: &'a str,
    code_verifier: &'a str,
    code_challenge_method: &'a str,
}

#[derive(Deserialize)]
struct Issued {
    key: String,
}

impl SignIn {
    pub fn begin(page_url: &str) -> Result<Self> {
        let proof = ProofKey::new();
        let redirect = Redirect::listen(None)?;
        let query = browser::encode_query(&[
            ("callback_url", redirect.address()),
            ("code_challenge", &proof.challenge),
            ("code_challenge_method", "S256"),
        ]);
        Ok(Self { address: format!("{page_url}?{query}"), proof, redirect })
    }

    /// Waits for the browser, or for the address that it ended on to be `pasted`, and gives the key.
    pub fn finish(
        &self,
        keys_url: &str,
        env: &Environment,
        pasted: &Receiver<String>,
        cancel: &Cancel,
    ) -> Result<String> {
        // There is no `state` to check, but a code from any other sign-in fails the proof.
        let query = self.redirect.wait(None, pasted, cancel)?;
        let Some(code) = query.get("code") else {
            let reason = query.get("error").map_or("no reason was given", String::as_str);
            bail!("the sign-in was not approved: {}", text::one_line(reason, 200));
        };
        let trade = Trade { code, code_verifier: &self.proof.verifier, code_challenge_method: "S256" };
        let client = Client::new(keys_url, env)?;
        let server = client.url();
        let headers = [("content-type", "application/json")];
        let response = client.post(&headers, serde_json::to_vec(&trade)?, PATIENCE, cancel);
        let mut response = response.with_context(|| format!("cannot get the key from {server}"))?;
        let answer = response.text(MAX_ANSWER_BYTES)?;
        ensure!(
            response.is_success(),
            "{server} gave no key (HTTP {}: {}); try again",
            response.status,
            text::one_line(&answer, 200)
        );
        // The parser's own message could quote the key.
        let issued = serde_json::from_str::<Issued>(&answer).ok();
        Ok(issued.with_context(|| format!("the answer of {server} holds no key; try again"))?.key)
    }
}
