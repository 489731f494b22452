//! Which proxy a URL goes through, by the variables that curl reads.

use std::net::IpAddr;

use anyhow::{Context, Result};
use ureq::{Proxy, ProxyProtocol};

use super::Url;
use crate::config::Environment;

pub fn for_url(url: &Url, env: &Environment) -> Result<Option<Proxy>> {
    let either_case = |name: &str| env.get(&name.to_lowercase()).or_else(|| env.get(name));
    let exemptions = either_case("NO_PROXY").unwrap_or_default();
    if url.is_loopback() || exemptions.split([',', ' ']).any(|entry| exempts(entry, url)) {
        return Ok(None);
    }
    let names = [if url.is_https() { "HTTPS_PROXY" } else { "HTTP_PROXY" }, "ALL_PROXY"];
    let Some((name, value)) = names.into_iter().find_map(|name| Some((name, either_case(name)?))) else {
        return Ok(None);
    };
    let is_http = |proxy: &Proxy| matches!(proxy.protocol(), ProxyProtocol::Http | ProxyProtocol::Https);
    let proxy = Proxy::new(value.trim()).ok().filter(is_http).with_context(|| {
        format!("{name} is not an http:// or https:// proxy; correct it, or list {} in NO_PROXY", url.host())
    })?;
    Ok(Some(proxy))
}

/// `entry` is `*`, an address range, or a name with its subdomains and perhaps a port.
fn exempts(entry: &str, url: &Url) -> bool {
    let (host, entry) = (url.host(), entry.to_ascii_lowercase());
    if let Some((network, bits)) = entry.split_once('/') {
        return in_range(&host, network, bits).unwrap_or(false);
    }
    let name = entry.strip_suffix(&format!(":{}", url.port())).unwrap_or(&entry);
    let name = name.trim_matches(['*', '.', '[', ']']);
    entry == "*" || host.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

fn in_range(host: &str, network: &str, bits: &str) -> Option<bool> {
    let shared_bits = match (host.parse().ok()?, network.parse().ok()?) {
        (IpAddr::V4(host), IpAddr::V4(network)) => (host.to_bits() ^ network.to_bits()).leading_zeros(),
        (IpAddr::V6(host), IpAddr::V6(network)) => (host.to_bits() ^ network.to_bits()).leading_zeros(),
        _ => return None,
    };
    Some(shared_bits >= bits.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn proxy_of(url: &str, env: &[(&str, &str)]) -> Result<Option<String>> {
        let proxy = for_url(&Url::parse(url)?, &env.iter().copied().collect())?;
        Ok(proxy.map(|proxy| proxy.host().to_owned()))
    }

    #[test]
    fn the_scheme_picks_the_proxy() {
        let env = [("https_proxy", "secure.test:3128"), ("ALL_PROXY", "http://any.test")];
        assert_eq!(proxy_of("https://a.test", &env).unwrap().as_deref(), Some("secure.test"));
        assert_eq!(proxy_of("http://a.test", &env).unwrap().as_deref(), Some("any.test"));
    }

    #[test]
    fn loopback_and_exempt_hosts_go_direct() {
        let env =
            [("ALL_PROXY", "proxy.test"), ("NO_PROXY", "Corp.test, .lab.test,10.0.0.0/8,gpu.test:8000,")];
        let direct = |host| proxy_of(&format!("http://{host}/v1"), &env).unwrap().is_none();
        for host in
            ["localhost:1", "127.0.0.2", "[::1]:9", "a.corp.test", "lab.test", "10.9.8.7", "gpu.test:8000"]
        {
            assert!(direct(host), "{host}");
        }
        for host in ["notcorp.test", "11.0.0.1", "gpu.test:9000", "localhost.test"] {
            assert!(!direct(host), "{host}");
        }
    }

    #[test]
    fn a_socks_proxy_is_an_error_not_a_direct_connection() {
        let error =
            proxy_of("https://a.test", &[("ALL_PROXY", "socks5://me:secret@proxy.test")]).unwrap_err();
        assert!(error.to_string().contains("ALL_PROXY") && !error.to_string().contains("secret"));
    }
}
