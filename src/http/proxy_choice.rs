//! Which proxy a request goes through, by the variables that curl reads.
//!
//! build.rs includes this file for its download, so it uses only the standard library.

use std::net::IpAddr;

/// Where a request is going. `host` is in lower case, without brackets.
pub struct Destination<'a> {
    pub is_https: bool,
    pub host: &'a str,
    pub port: u16,
}

/// The name and the value of the variable that names the proxy, or `None` for a direct connection.
pub fn choose(
    destination: &Destination,
    variable: impl Fn(&str) -> Option<String>,
) -> Option<(&'static str, String)> {
    let in_either_case = |name: &str| variable(&name.to_lowercase()).or_else(|| variable(name));
    let exemptions = in_either_case("NO_PROXY").unwrap_or_default();
    let is_exempt = exemptions.split([',', ' ']).any(|exemption| exempts(exemption, destination));
    if is_exempt || is_loopback(destination.host) {
        return None;
    }
    let for_scheme = if destination.is_https { "HTTPS_PROXY" } else { "HTTP_PROXY" };
    for name in [for_scheme, "ALL_PROXY"] {
        if let Some(value) = in_either_case(name) {
            return Some((name, value));
        }
    }
    None
}

pub fn is_loopback(host: &str) -> bool {
    match host.parse::<IpAddr>() {
        Ok(address) => address.to_canonical().is_loopback() || address.is_unspecified(),
        Err(_) => host == "localhost" || host.ends_with(".localhost"),
    }
}

/// `exemption` is `*`, an address range, or a name with its subdomains and perhaps a port.
fn exempts(exemption: &str, destination: &Destination) -> bool {
    let exemption = exemption.to_ascii_lowercase();
    if exemption == "*" {
        return true;
    }
    if let Some((network, bits)) = exemption.split_once('/') {
        return is_in_range(destination.host, network, bits);
    }
    let name = exemption.strip_suffix(&format!(":{}", destination.port)).unwrap_or(&exemption);
    let name = name.trim_matches(['*', '.', '[', ']']);
    destination.host == name || destination.host.ends_with(&format!(".{name}"))
}

fn is_in_range(host: &str, network: &str, bits: &str) -> bool {
    let shared_bits = match (host.parse(), network.parse()) {
        (Ok(IpAddr::V4(host)), Ok(IpAddr::V4(network))) => {
            (host.to_bits() ^ network.to_bits()).leading_zeros()
        }
        (Ok(IpAddr::V6(host)), Ok(IpAddr::V6(network))) => {
            (host.to_bits() ^ network.to_bits()).leading_zeros()
        }
        _ => return false,
    };
    bits.parse().is_ok_and(|bits: u32| shared_bits >= bits)
}
