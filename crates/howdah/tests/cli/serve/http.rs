//! Who is let in, what the API answers, and the metrics as Prometheus reads them.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;
use std::os::unix::fs::symlink;
use std::process::{Command, Stdio};
use std::time::Duration;

use serde_json::json;
use testkit::setup::{OPENSSL, PROMETHEUS, run};

use super::{Served, Site, job};
use crate::spot::{Spot, pair};

pub const TOKEN: &str = "the-first-token-0123456789";
/// For a job, and for a file.
pub const ODD_NAME: &str = r#"z<img src=x onerror=alert(1)> "it's" \n &#%+?é"#;
const ALERTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../dist/prometheus-alerts.yml");
const PATHS: [&str; 7] = ["/", "/main.js", "/metrics", "/api/status", "/api/runs", "/api/points", "/api/failed-paths"];

/// A job whose backup lacks a file, since a repository holds no links.
pub fn odd_job() -> String {
    let source = Spot::local();
    fs::create_dir(source.on_disk()).unwrap();
    fs::write(source.on_disk().join("plain"), "text").unwrap();
    symlink("plain", source.on_disk().join(ODD_NAME)).unwrap();
    job(ODD_NAME, &source, &Spot::local(), "schedule = \"every 1d\"\nretry_after = \"1h\"\nrpo = \"1h\"")
}

/// `more` has other lines of `[serve]`.
pub fn with_token(jobs: &str, more: &str) -> Site {
    let site = Site::new(&format!("{jobs}[serve]\ntoken_file = \"token\"\n{more}"));
    fs::write(site.path("token"), format!("\u{feff}{TOKEN}\r\n")).unwrap();
    site
}

fn idle_job() -> String {
    job("a", &Spot::local(), &Spot::local(), "")
}

fn address(served: &Served) -> &str {
    served.url.split_once("://").unwrap().1
}

/// The whole reply to a request, which is given without its version.
fn send(served: &Served, request: &str, headers: &str) -> String {
    let (mut socket, mut reply) = (TcpStream::connect(address(served)).unwrap(), String::new());
    socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
    socket.write_all(format!("{request} HTTP/1.1\r\nConnection: close\r\n{headers}\r\n\r\n").as_bytes()).unwrap();
    socket.read_to_string(&mut reply).unwrap();
    reply
}

fn code(served: &Served, request: &str, headers: &str) -> u16 {
    send(served, request, headers)["HTTP/1.1 ".len()..][..3].parse().unwrap()
}

fn bearer(token: &str) -> String {
    format!("Host: backup.example\r\nAuthorization: Bearer {token}")
}

#[test]
fn without_a_token_only_loopback_is_served() {
    let site = Site::new(&idle_job());
    // An address of the documentation's range, which this host could not bind if it tried.
    site.howdah(&["serve", "--listen", "192.0.2.1:0"]).run().exits(2).says("needs a token");
    let served = site.serve();
    for path in PATHS {
        assert_eq!(code(&served, &format!("GET {path}"), "Host: rebound.example"), 403, "{path}");
    }
    let page = send(&served, "GET /", "Host: localhost:1234");
    assert!(page.starts_with("HTTP/1.1 200") && page.contains("content-security-policy: default-src 'none'"), "{page}");
    Site::new(&idle_job()).howdah(&["serve", "--listen", address(&served)]).run().exits(2).says("another address");
}

#[test]
fn a_token_guards_all_but_the_health_check_and_a_reload_replaces_it() {
    let served = with_token(&idle_job(), "").serve();
    let second = "the-second-token-0123456789";
    for request in PATHS.map(|path| format!("GET {path}")).into_iter().chain(["GET /absent".into(), "PUT /".into()]) {
        let codes = ["Host: localhost", &bearer(second)].map(|headers| code(&served, &request, headers));
        assert_eq!(codes, [401; 2], "{request}");
    }
    assert!(send(&served, "GET /healthz", "Host: backup.example").ends_with("\r\n\r\nok\n"));
    let codes_after = |token: &str, more: &str| {
        fs::write(served.site.path("token"), token).unwrap();
        served.reload(&format!("{}[serve]\ntoken_file = \"token\"\n{more}", idle_job()));
        [TOKEN, second].map(|token| code(&served, "GET /metrics", &bearer(token)))
    };
    assert_eq!(codes_after("hunter2", ""), [200, 401]);
    assert_eq!(codes_after(second, "tls_certificate = \"token\"\ntls_key = \"token\""), [200, 401]);
    assert_eq!(codes_after(second, ""), [401, 200]);
    let log = served.stop().stderr;
    assert!(log.contains("fewer than 16") && !log.contains("hunter2") && !log.contains("-token-"), "{log}");
}

#[test]
fn tls_takes_a_renewed_certificate_on_a_reload_but_no_other_address() {
    let site = with_token(&idle_job(), "tls_certificate = \"chain.pem\"\ntls_key = \"key.pem\"\nlisten = 0");
    let openssl = |arguments: &str| {
        let mut openssl = Command::new(OPENSSL.program("openssl"));
        openssl.args(arguments.split(' ')).current_dir(site.path(""));
        openssl
    };
    for name in ["old", "new"] {
        let new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -addext subjectAltName=IP:127.0.0.1";
        run(&mut openssl(&format!("{new} -subj /CN={name} -keyout {name}.key -out {name}.pem")));
    }
    let install = |chain: &str, key: &str| {
        fs::write(site.path("chain.pem"), format!("\u{feff}{}", site.read(chain).replace('\n', "\r\n"))).unwrap();
        fs::write(site.path("key.pem"), site.read(key)).unwrap();
    };
    install("old.pem", "new.key");
    site.howdah(&["serve"]).run().exits(2).says("cannot be used with");
    install("old.pem", "old.key");
    let served = site.serve_by(site.howdah(&["serve"]));
    assert!(served.url.starts_with("https://127.0.0.1:"));
    let request = format!("GET / HTTP/1.1\r\nConnection: close\r\n{}\r\n\r\n", bearer(TOKEN));
    fs::write(site.path("request"), request).unwrap();
    let trusted = || {
        ["old", "new"].map(|name| {
            let client =
                format!("s_client -quiet -verify_return_error -CAfile {name}.pem -connect {}", address(&served));
            let request = Stdio::from(fs::File::open(site.path("request")).unwrap());
            openssl(&client).stdin(request).output().unwrap().stdout.starts_with(b"HTTP/1.1 200")
        })
    };
    let configuration = site.read("howdah.toml");
    install("new.pem", "new.key");
    served.reload(&configuration.replace("listen = 0", "listen = \"127.0.0.2:0\""));
    assert!(served.log().contains("restart it"));
    assert_eq!(trusted(), [true, false]);
    served.reload(&configuration);
    assert_eq!(trusted(), [false, true]);
}

#[test]
fn a_bad_request_is_told_why_and_nothing_can_be_changed() {
    let served = Site::new(&idle_job()).serve();
    for (path, expected, words) in [
        ("/api/runs", 400, "job"),
        ("/api/failed-paths?run=x", 400, "run"),
        ("/api/runs?job=b", 404, "no such job"),
        ("/api/points?job=b", 404, "no such job"),
        ("/api/failed-paths?run=7", 404, "no such run"),
        ("/../howdah.toml", 404, "no such path"),
    ] {
        assert_eq!(code(&served, &format!("GET {path}"), "Host: localhost"), expected, "{path}");
        assert!(served.get(path)["error"].as_str().unwrap().contains(words), "{path}");
    }
    for path in PATHS {
        assert_eq!(code(&served, &format!("POST {path}"), "Host: localhost"), 405, "{path}");
    }
}

#[test]
fn idle_connections_are_few_at_once_and_are_closed() {
    let served = Site::new(&idle_job()).serve();
    let idle = Vec::from_iter((0..64).map(|_| TcpStream::connect(address(&served)).unwrap()));
    assert_eq!(code(&served, "GET /healthz", "Host: localhost"), 200);
    // That had to wait for the place of one of these.
    let is_closed = |mut socket: &TcpStream| {
        socket.set_nonblocking(true).unwrap();
        socket.read(&mut [0]).is_ok()
    };
    assert!(idle.iter().any(is_closed));
}

/// Those of a job that is fine and of one that is not.
fn metrics() -> String {
    let (source, mirror) = pair(&["a"]);
    let fine = job("fine", &source, &mirror, "schedule = \"every 1d\"\ncontinuous = true\nrpo = \"1h\"");
    let ingest = "[ingest.logs]\ndata = 'data'\nhttp = 0\nto = ['./logs']\n";
    let served = Site::new(&(fine + &odd_job() + ingest)).serve();
    served.wait_for("fine", |job| job["objective"] == "met" && job["following"]["caught_up_to"].is_string());
    served.wait_for(ODD_NAME, |job| job["last"]["backup"].is_object() && job["objective"] == "missed");
    let reply = send(&served, "GET /metrics", "Host: localhost");
    reply.split_once("\r\n\r\n").unwrap().1.into()
}

fn samples(metrics: &str) -> Vec<(&str, &str)> {
    metrics.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.rsplit_once(' ')).collect()
}

#[test]
fn the_metrics_have_each_job_and_all_that_the_example_rules_use() {
    let metrics = metrics();
    let samples = samples(&metrics);
    assert!(samples.contains(&(&format!("howdah_objective_missed{{job_name={ODD_NAME:?}}}"), "1.0")), "{metrics}");
    assert!(samples.contains(&(r#"howdah_runs_total{job_name="fine",task="backup",verdict="failed"}"#, "0")));
    assert!(samples.contains(&(r#"howdah_rpo_seconds{job_name="fine"}"#, "3600.0")), "{metrics}");
    let rules = fs::read_to_string(ALERTS).unwrap();
    for name in rules.split([' ', '(', '{', '[']).filter(|word| word.starts_with("howdah_")) {
        assert!(samples.iter().any(|(series, _)| series.split('{').next() == Some(name)), "no metric is called {name}");
    }
}

#[test]
#[ignore = "it installs the system's package of Prometheus, which may start a server"]
fn prometheus_reads_the_metrics_and_the_example_rules_fire_for_the_job_in_trouble() {
    let (metrics, site) = (metrics(), Site::new(""));
    let promtool = |arguments: &[&str], input: &str| {
        fs::write(site.path("input"), input).unwrap();
        let mut promtool = Command::new(PROMETHEUS.program("promtool"));
        promtool.args(arguments).current_dir(site.path("")).stdin(fs::File::open(site.path("input")).unwrap());
        let output = promtool.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    };
    promtool(&["check", "metrics"], &metrics);

    let series = samples(&metrics).into_iter().chain([(r#"up{job="howdah"}"#, "1")]);
    let for_an_hour = series.map(|(series, value)| json!({ "series": series, "values": format!("{value}+0x60") }));
    let firing = |alert| json!({ "labels": format!("{{alertname={alert:?}, job_name={ODD_NAME:?}}}"), "value": 1 });
    let expr = r#"count by (alertname, job_name) (ALERTS{alertstate="firing"})"#;
    let expectations = json!([
        { "expr": expr, "eval_time": "1h", "exp_samples": (["HowdahObjectiveMissed", "HowdahRunsFail"].map(firing)) },
        { "expr": expr, "eval_time": "2h", "exp_samples": [{ "labels": r#"{alertname="HowdahDown"}"#, "value": 1 }] },
    ]);
    let test =
        json!({ "interval": "1m", "input_series": Vec::from_iter(for_an_hour), "promql_expr_test": expectations });
    promtool(&["test", "rules", "input"], &json!({ "rule_files": [ALERTS], "tests": [test] }).to_string());
}
