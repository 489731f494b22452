//! Which model is used when the user has chosen none.

use super::credential::Credential;
use super::endpoint::{Endpoint, Origin};
use crate::config::providers::{BUILT_IN, BuiltIn};

/// The id of the first default model that has a key. `resolve` gives the endpoint of a row's default model, and
/// `has_own_key` says whether a row has a key even though it has no endpoint.
pub fn choose(
    resolve: impl Fn(&BuiltIn, &str) -> anyhow::Result<Endpoint>,
    has_own_key: impl Fn(&BuiltIn) -> bool,
) -> Option<String> {
    let mut borrower: Option<(String, Endpoint)> = None;
    let mut owners = Vec::new();
    for row in BUILT_IN {
        let Some(name) = row.default_model else { continue };
        let id = format!("{}/{name}", row.name);
        match resolve(row, name) {
            Ok(endpoint) if matches!(endpoint.credential, Credential::Missing { .. }) => {}
            Ok(endpoint) if endpoint.credential.is_borrowed() => borrower = borrower.or(Some((id, endpoint))),
            Ok(_) if borrower.is_none() => return Some(id),
            Ok(endpoint) => owners.push((id, endpoint)),
            // Opening it says what is wrong, which is better than going to another vendor unasked.
            Err(_) if borrower.is_none() && has_own_key(row) => return Some(id),
            Err(_) => {}
        }
    }
    // The first choice has only another provider's key. That provider's model is the likelier to be served,
    // but a user who has set up a gateway must not be taken past it to a vendor.
    let (borrower_id, gateway) = borrower?;
    owners.retain(|(_, endpoint)| endpoint.address.origin != Origin::BuiltIn);
    let same_server = owners.iter().find(|(_, endpoint)| endpoint.url.is_same_server(&gateway.url));
    Some(same_server.or(owners.first()).map_or(borrower_id, |(id, _)| id.clone()))
}
