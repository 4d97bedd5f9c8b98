//! Who gets in, and what is refused.

use super::*;
use crate::support::*;

#[test]
fn it_does_not_start_without_a_long_token() {
    for builder in
        [builder(), builder().admin_token("fifteen letters"), builder().admin_token("한".repeat(15))]
    {
        let error = builder.admin_listen("127.0.0.1:0").start().unwrap_err().to_string();
        assert!(error.contains("16 characters") && !error.contains("fifteen"));
    }
    assert_has(
        &builder().admin_listen("8080").admin_token(TOKEN).start().unwrap_err().to_string(),
        &["`8080`", "127.0.0.1:8080"],
    );
}

#[test]
fn every_route_but_health_needs_the_token() {
    let (site, _) = serve(builder());
    let spec = site.get("/api/openapi.json").json(200);
    let api = spec["paths"].as_object().unwrap().iter().filter(|(path, _)| *path != "/health").flat_map(
        |(path, methods)| {
            methods.as_object().unwrap().keys().map(move |method| {
                (method.to_uppercase(), path.replace("{id}", "greet").replace("{name}", "job"))
            })
        },
    );
    let views = [
        "",
        "/job?id=greet",
        "/new",
        "/edit?id=greet",
        "/timeline",
        "/nodes",
        "/batch",
        "/execution?id=1",
        "/api/openapi.json",
        "/health/x",
    ];
    let routes: Vec<_> = api
        .chain(
            views
                .iter()
                .flat_map(|path| ["GET", "POST"].map(|method| (method.to_owned(), (*path).to_owned()))),
        )
        .collect();
    assert!(routes.len() > 30);
    let (short, long, cookie) =
        (format!("Bearer {}", &TOKEN[1..]), format!("Bearer {TOKEN}x"), format!("scheduled_session={TOKEN}"));
    for (method, path) in routes {
        for headers in [
            &[][..],
            &[("authorization", &*short)],
            &[("authorization", &long)],
            &[("authorization", "Bearer ")],
            &[("cookie", &cookie)],
        ] {
            let answer = site.send(&method, &path, headers, "");
            assert!(
                answer.status == 401
                    && answer.header("www-authenticate") == "Bearer"
                    && !answer.text.contains("greet"),
                "{method} {path}"
            );
        }
    }
}

#[test]
fn signing_in_gives_a_strict_cookie_that_cannot_be_altered() {
    let (site, _) = serve(builder());
    let sign_in = |token: &str| site.send("POST", "/sign-in", &[FORM], &format!("token={}", encoded(token)));
    let refused = sign_in("not the token at all");
    assert!(
        refused.status == 401 && refused.header("set-cookie").is_empty() && !refused.text.contains("at all")
    );
    let accepted = sign_in(TOKEN);
    assert_eq!((accepted.status, accepted.header("location")), (303, "/ops"));
    assert_has(accepted.header("set-cookie"), &["HttpOnly", "SameSite=Strict", "Path=/ops"]);

    let cookie = accepted.header("set-cookie").split(';').next().unwrap();
    let page = site.send("GET", "", &[("cookie", &format!("theirs=1; {cookie}"))], "");
    assert_eq!(page.status, 200);
    assert_has(page.header("content-security-policy"), &["default-src 'none'", "frame-ancestors 'none'"]);
    assert_eq!(site.send("GET", "", &[("cookie", &cookie.replace("=1", "=2"))], "").status, 401);
    assert_has(
        site.send("POST", "/sign-out", &[("cookie", cookie)], "").header("set-cookie"),
        &["scheduled_session=;", "Max-Age=0"],
    );
}

#[test]
fn a_request_from_another_site_changes_nothing() {
    let (site, scheduler) = serve(builder());
    let bearer = format!("Bearer {TOKEN}");
    for foreign in [
        ("origin", "http://other.example"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ] {
        for (path, body) in [("/api/jobs/greet/pause", ""), ("/job?id=greet", "verb=pause")] {
            assert_eq!(
                site.send("POST", path, &[("authorization", &bearer), FORM, foreign], body).status,
                403
            );
        }
    }
    assert_eq!(
        [site.get("/job?id=greet&verb=pause").status, site.get("/api/jobs/greet/pause").status],
        [200, 405]
    );
    assert!(!scheduler.job("greet").wait().unwrap().unwrap().paused);
}

#[cfg(feature = "batch")]
#[test]
fn large_and_slow_requests_hold_up_nothing() {
    use std::{
        io::{Read, Write},
        net::TcpStream,
    };

    let (site, process) = start_example(&mut process::example("admin"));
    let connect = |request: &str| {
        let mut stream = TcpStream::connect(site.url.strip_prefix("http://").unwrap()).unwrap();
        stream
            .set_read_timeout(Some(secs(60)))
            .and_then(|()| stream.write_all(request.as_bytes()))
            .map(|()| stream)
            .unwrap()
    };
    assert_eq!(site.call("POST", "/api/jobs", " ".repeat((2 << 20) + 1)).json(413)["kind"], "too_large");
    let chunked = format!(
        "POST /api/jobs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {TOKEN}\r\nTransfer-Encoding: chunked\r\n\r\n200001\r\n{}\r\n0\r\n\r\n",
        " ".repeat(0x200001)
    );
    let mut status = [0; 12];
    connect(&chunked).read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");

    let mut slow: Vec<_> = (0..100).map(|_| connect("GET /health HTTP/1.1\r\nHost: ")).collect();
    assert_eq!(site.call("POST", "/api/jobs/hello/run", "").status, 202);
    process.wait_for("hello from");
    assert!(slow[0].read_to_end(&mut Vec::new()).is_ok(), "a client that never ends its header is cut off");
}
