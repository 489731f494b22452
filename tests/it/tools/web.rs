//! `web_fetch`, against sites that the test serves itself.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use crate::support::*;

struct Site {
    url: String,
    /// The head of each request.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    /// `answer` gives the whole response for a path.
    fn serve(answer: impl Fn(&str) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = site.requests.clone();
        std::thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let lines = BufReader::new(&socket).lines().map_while(Result::ok);
                let head = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
                let response = answer(head.split(' ').nth(1).unwrap_or_default());
                requests.lock().unwrap().push(head);
                // myco hangs up on a page that is too large.
                let _ = socket.write_all(&response);
            }
        });
        site
    }

    fn fetch(&self, path: &str) -> Reply {
        call("web_fetch", json!({"url": format!("{}{path}", self.url)}))
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn response(status: u16, header: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    [format!("HTTP/1.1 {status} Status\r\n{header}\r\nConnection: close\r\n\r\n").as_bytes(), body.as_ref()]
        .concat()
}

fn html(body: impl AsRef<[u8]>) -> Vec<u8> {
    response(200, "Content-Type: text/html", body)
}

#[test]
fn a_page_comes_as_text_with_its_links_and_its_main_content_first() {
    let site = Site::serve(|_| {
        html(
            "<!doctype html><title>Docs</title><style>p { NOISE }</style><script>if (a<b) NOISE('</p>')</script>
            <nav><a href=/>Home</a><a href=/icon><svg><title>NOISE</title></svg></a></nav>
            <MAIN><h2>Caf&eacute;   <a href='#top'>menu</a></h2>
            <p>See <a href='../a b?x=1&amp;y=[2]'>the <code>rest</code></a>, \x1b[31mnow.<!-- NOISE -->
            <ol><li>One<ul><li><p>Inner</ul><li>Two</ol>
            <pre><code>\nif a &lt; b:\n    <a href=x>go</a>()\n</code></pre>
            <table><tr><th>Key<th>Value<tr><td>a<td><img src=x alt=Tick></table></MAIN>",
        )
    });
    let run = World::new().run([site.fetch("/docs/page.html#part")]);
    let expected = "## Café menu\n\nSee [the `rest`](URL/a%20b?x=1&y=%5B2%5D), now.\n\n\
                    1. One\n\n  - Inner\n2. Two\n\n```\nif a < b:\n    go()\n```\n\n| Key | Value\n| a | (image: Tick)\n\n\
                    [around the main content:]\nDocs\n\n[Home](URL/)";
    assert_eq!(run.results[0].text, expected.replace("URL", &site.url));
    let request = site.requests()[0].to_lowercase();
    assert!(request.starts_with("get /docs/page.html http"), "{request}");
    for unwanted in ["authorization", "api-key", "cookie", "invented-for-tests"] {
        assert_lacks(&request, unwanted);
    }
}

#[test]
fn each_kind_of_content_is_decoded_attached_or_named() {
    let site = Site::serve(|path| match path {
        "/header" => response(200, "Content-Type: text/plain; charset=\"ISO-8859-1\"", b"caf\xe9\r\n<b>"),
        "/meta" => html(b"<meta charset=windows-1252><p>caf\xe9"),
        "/marked" => html(b"\xff\xfec\0a\0f\0\xe9\0"),
        "/image" => response(200, "Content-Type: image/gif", [&b"GIF89a\x01\0\x01\0"[..], &[0; 20]].concat()),
        "/binary" => response(200, "Content-Type: application/zip", b"PK\0\0"),
        "/huge" => response(200, "Content-Type: text/plain", vec![b'x'; 11 << 20]),
        "/script" => html("<script>render()</script>"),
        _ => response(404, "Content-Type: text/html", "<h1>No such page</h1>"),
    });
    let paths = ["/header", "/meta", "/marked", "/image", "/script", "/binary", "/huge", "/gone"];
    let results = World::new().run(paths.map(|path| site.fetch(path))).results;
    assert_eq!([&results[0].text, &results[1].text, &results[2].text], ["café\n<b>", "café", "café"]);
    assert_eq!(results[3].images, 1);
    assert_has(&results[4].text, "may need JavaScript");
    for (result, reason) in
        results[5..].iter().zip(["binary file", "over 10 MiB", "status 404:\n# No such page"])
    {
        assert!(result.is_error);
        assert_has(&result.text, reason);
    }
}

#[test]
fn a_long_page_is_fetched_once_and_read_in_parts() {
    let whole: String = (0..8000).map(|number| format!("é{number}\n")).collect();
    let served = whole.clone();
    let site = Site::serve(move |_| response(200, "Content-Type: text/plain", &served));
    let next = site.fetch("/");
    let read_on = step(move |request| {
        let note = request.results[0].text.rsplit_once("offset ").unwrap().1;
        next.clone().with("offset", note.trim_end_matches(']'))
    });
    let run = World::new().run([site.fetch("/"), read_on, site.fetch("/").with("offset", 999_999)]);
    let (first, _) = run.results[0].text.rsplit_once("[bytes 0-").unwrap();
    assert_eq!(format!("{first}{}", run.results[1].text), whole);
    assert_has(&run.results[2].text, "has only");
    assert_eq!(site.requests().len(), 1);
}

#[test]
fn redirects_are_followed_within_a_site_and_handed_back_beyond_it() {
    let other = Site::serve(|_| html("elsewhere"));
    let away = format!("Location: {}/there", other.url);
    let site = Site::serve(move |path| match path {
        "/old" => response(301, "Location: new/page", ""),
        "/new/page" => html("<a href=next>on</a>"),
        "/away" => response(302, &away, ""),
        "/file" => response(302, "Location: file:///nowhere", ""),
        _ => response(307, "Location: /loop", ""),
    });
    let results = World::new().run(["/old", "/away", "/file", "/loop"].map(|path| site.fetch(path))).results;
    assert_eq!(results[0].text, format!("[redirected to {0}/new/page]\n[on]({0}/new/next)", site.url));
    assert_has(&results[1].text, &format!("fetch {}/there", other.url));
    assert_has(&results[2].text, "only http and https");
    assert_has(&results[3].text, "more than 5 times");
    assert!(other.requests().is_empty());
}

#[test]
fn nothing_is_fetched_against_the_users_settings() {
    let site = Site::serve(|_| html("text"));
    let world = World::new();
    let with_password = site.url.replace("//", "//me:secret@");
    assert_has(&world.run([call("web_fetch", json!({"url": with_password}))]).results[0].text, "user name");
    for config in [
        "[hosts.local]\nnetwork = false",
        "[hosts.local]\naccess = \"ask\"",
        "[permissions]\ndeny = [\"WebFetch(domain:127.0.0.1)\"]",
        "[permissions]\ndeny = [\"WebFetch\"]",
    ] {
        world.config(config);
        assert!(world.run([site.fetch("/")]).results[0].is_error, "{config}");
    }
    assert!(site.requests().is_empty());
    world.config("");
    let run = world.prompt("go").args(["--access", "read-only"]).script([site.fetch("/")]).run();
    assert_eq!(run.results[0].text, "text");
}

#[test]
fn no_soup_of_tags_breaks_the_conversion() {
    const PIECES: [&str; 18] = [
        "<main>",
        "</main>",
        "<a href=é>",
        "</a>",
        "<code>",
        "</code>",
        "<pre>",
        "</pre>",
        "<li>",
        "</li>",
        "<ol>",
        "</ul>",
        "<h1>",
        "</h1>",
        "<p>",
        "é🦀",
        " \n",
        "<td>",
    ];
    let site = Site::serve(|path| {
        let mut random = fastrand::Rng::with_seed(path[1..].parse().unwrap());
        let soup: String = (0..random.usize(1..60)).map(|_| random.choice(PIECES).unwrap()).collect();
        html(format!("{soup}END"))
    });
    let run = World::new().run([together((0..100).map(|seed| site.fetch(&format!("/{seed}"))))]);
    for (seed, result) in run.results.iter().enumerate() {
        assert!(!result.is_error && result.text.contains("END"), "seed {seed}: {}", result.text);
    }
}
