//! Turns the errors of ureq and rustls into ones that name their cause and its remedy.

use std::io::{self, ErrorKind};

use rustls::{CertificateError, InvalidMessage};

use super::proxy::Proxy;
use super::{Error, Route};

pub const PROXY_WANTS_LOGIN: u16 = 407;

const ADD_AUTHORITY: &str = "If a private authority signed it, add that to the system's trust store, or set \
                             SSL_CERT_FILE to a PEM file that holds it";

pub fn explain(error: ureq::Error, route: &Route) -> Error {
    use ureq::Error as Cause;
    match error {
        Cause::Io(error) => explain_io(&error, route),
        Cause::Rustls(error) => explain_tls(&error, route),
        Cause::HostNotFound => unreachable("the name does not resolve", route),
        Cause::Timeout(_) => unreachable("timed out", route),
        Cause::ConnectionFailed => unreachable(&error.to_string(), route),
        Cause::ConnectProxyFailed(answer) => explain_refused_tunnel(&answer, route),
        Cause::Protocol(_) | Cause::BodyStalled => Error::Broken(error.to_string()),
        _ => Error::Fatal(error.to_string()),
    }
}

pub fn proxy_wants_login(proxy: &Proxy) -> Error {
    Error::Fatal(format!(
        "the proxy wants a user and password that it knows; set {} to http://USER:PASSWORD@{}:{}",
        proxy.variable,
        proxy.address.host(),
        proxy.address.port()
    ))
}

/// With a proxy, that is the only machine to which a connection is made.
fn unreachable(cause: &str, route: &Route) -> Error {
    let Some(Proxy { variable, address }) = &route.proxy else { return Error::Unreachable(cause.into()) };
    Error::Unreachable(format!(
        "{cause}, at the proxy {}:{}; correct {variable}, or list {} in NO_PROXY",
        address.host(),
        address.port(),
        route.url.host()
    ))
}

/// ureq gives the proxy's status only inside `answer`, as in `proxy server responded 403/403`.
fn explain_refused_tunnel(answer: &str, route: &Route) -> Error {
    let status = answer.rsplit('/').next().and_then(|status| status.parse::<u16>().ok());
    match (status, &route.proxy) {
        (Some(PROXY_WANTS_LOGIN), Some(proxy)) => proxy_wants_login(proxy),
        (Some(status @ (403 | 405)), Some(proxy)) => Error::Fatal(format!(
            "the proxy in {} does not allow this server (HTTP {status}); have it allowed, or list {} in NO_PROXY",
            proxy.variable,
            route.url.host()
        )),
        (Some(status), _) => unreachable(&format!("the proxy refused with HTTP {status}"), route),
        (None, _) => unreachable(answer, route),
    }
}

fn explain_io(error: &io::Error, route: &Route) -> Error {
    if let Some(tls) = error.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
        return explain_tls(tls, route);
    }
    match error.kind() {
        ErrorKind::ConnectionRefused
        | ErrorKind::HostUnreachable
        | ErrorKind::NetworkUnreachable
        | ErrorKind::NetworkDown
        | ErrorKind::AddrNotAvailable => unreachable(&error.kind().to_string(), route),
        ErrorKind::UnexpectedEof => Error::Broken("the server closed it".into()),
        _ => Error::Broken(error.to_string()),
    }
}

fn explain_tls(error: &rustls::Error, route: &Route) -> Error {
    use rustls::Error as Cause;
    match error {
        Cause::InvalidCertificate(problem) => Error::Fatal(explain_certificate(problem, route)),
        // This is how the platform's verifier reports what it has no other name for.
        Cause::General(problem) => {
            Error::Fatal(format!("the server's certificate is not trusted ({problem}). {ADD_AUTHORITY}"))
        }
        Cause::InvalidMessage(InvalidMessage::InvalidContentType) => {
            Error::Fatal("the server does not speak TLS; its URL may need http:// instead of https://".into())
        }
        _ => Error::Broken(format!("TLS: {error}")),
    }
}

fn explain_certificate(problem: &CertificateError, route: &Route) -> String {
    use CertificateError as Problem;
    let explanation = match problem {
        Problem::Expired | Problem::ExpiredContext { .. } => {
            "has expired. Its owner must renew it, unless this machine's clock is wrong".into()
        }
        Problem::NotValidYet | Problem::NotValidYetContext { .. } => {
            "is not valid yet. Check this machine's clock".into()
        }
        Problem::NotValidForName | Problem::NotValidForNameContext { .. } => {
            let host = route.url.host();
            format!(
                "is for another name ({problem}). Use one of its names in the URL, or have it issued again with \
                 {host} in its subjectAltName"
            )
        }
        Problem::Revoked => "has been revoked. Its owner must replace it".into(),
        // rustls passes this error of webpki's on without a type of its own.
        Problem::Other(other) if format!("{other:?}").contains("CaUsedAsEndEntity") => {
            "is marked as an authority (CA:TRUE), as `openssl req -x509` marks it, and a server's may not be. Make \
             it again with -addext basicConstraints=CA:FALSE, and set SSL_CERT_FILE to it"
                .into()
        }
        Problem::UnknownIssuer => format!(
            "is signed by no authority that this machine knows. {ADD_AUTHORITY}. A self-signed certificate goes \
             there itself"
        ),
        _ => format!("is not trusted ({problem}). {ADD_AUTHORITY}"),
    };
    format!("the server's certificate {explanation}")
}
