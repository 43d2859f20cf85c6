//! Webhooks and commands.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::Value;

use super::{Site, job};
use crate::spot::pair;

/// It fails the first request, and hands over the bodies of the others.
fn webhook() -> (String, Receiver<Value>) {
    let (listener, (sender, bodies)) = (TcpListener::bind("127.0.0.1:0").unwrap(), channel());
    let url = format!("http://{}/hunter2", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (count, stream) in listener.incoming().enumerate() {
            let mut request = BufReader::new(stream.unwrap());
            let head = Vec::from_iter(request.by_ref().lines().map(Result::unwrap).take_while(|line| !line.is_empty()));
            let length = head.iter().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok()).unwrap();
            let body = serde_json::from_reader(request.by_ref().take(length)).unwrap();
            let status = if count == 0 { "503 Busy" } else { "204 Done" };
            write!(request.get_mut(), "HTTP/1.1 {status}\r\nconnection: close\r\n\r\n").unwrap();
            if count > 0 && sender.send(body).is_err() {
                return;
            }
        }
    });
    (url, bodies)
}

#[test]
fn a_failure_and_a_missed_objective_reach_the_webhook_and_the_command_and_so_does_the_recovery() {
    let ((source, mirror), (url, bodies)) = (pair(&[]), webhook());
    let name = "$(touch pwned) `it's`";
    let with_rpo = |rpo| {
        let more = format!("schedule = \"every 1d\"\nretry_after = \"500ms\"\nrpo = \"{rpo}\"");
        let command = r#"printf '%s: %s\n' "$HOWDAH_EVENT" "$HOWDAH_JOB" >> told"#;
        format!(
            "{}[serve]\nwebhook = \"{url}\"\non_alert = {}\n",
            job(name, &source, &mirror, &more),
            Value::from(command)
        )
    };
    let served = Site::new(&with_rpo("1s")).serve();
    let next_two = |field: &str| {
        let mut alerts = [(); 2].map(|()| bodies.recv_timeout(Duration::from_secs(200)).unwrap());
        alerts.sort_by_key(|alert| alert[field].to_string());
        assert_eq!(
            alerts.each_ref().map(|it| [&it[field], &it["job"]]),
            [["failure", name], ["missed_objective", name]]
        );
        alerts
    };
    assert!(next_two("event")[0]["text"].as_str().unwrap().contains(&source.path));
    served.reload(&with_rpo("1h"));
    source.clone().with(&["a"]);
    assert!(next_two("ends").iter().all(|alert| alert["event"] == "recovery"));
    testkit::wait_until("the command has run", || served.site.read("told").matches("recovery").count() == 2);
    assert!(served.site.read("told").contains(&format!("failure: {name}\n")) && !served.site.path("pwned").exists());
    let log = served.stop().stderr;
    assert!(log.contains("it answered 503") && !log.contains("hunter2"), "{log}");
}

#[test]
fn a_command_that_fails_is_told_of_even_in_an_early_line_or_while_the_service_stops() {
    let job = |name, commands| {
        format!("[job.{name}]\nsource = 'data'\ntarget = '{name}'\nschedule = 'every 1d'\n{commands}\n")
    };
    let jobs = job("a", "before = \"false\\ntrue\"") + &job("b", "before = 'touch begun; sleep 200'\nafter = 'false'");
    let site = Site::new(&(jobs + "[serve]\non_alert = 'echo \"$HOWDAH_TEXT\" >> told'"));
    std::fs::create_dir(site.path("data")).unwrap();
    let served = site.serve();
    testkit::wait_until("both have run", || {
        site.path("begun").exists() && site.read("told").contains("`before` failed")
    });
    served.stop().exits(0);
    assert!(site.read("told").contains("`after` failed"), "{}", site.read("told"));
}

#[test]
fn a_mass_change_shows_until_its_pin_is_lifted() {
    let (source, mirror) = pair(&["a", "b", "c"]);
    let site = Site::new(&job("a", &source, &mirror, ""));
    site.howdah(&["backup", "a"]).run().exits(0);
    source.judge.delete(&source.at("a"));
    site.howdah(&["backup", "a"]).run().exits(0);
    assert!(site.howdah(&["status"]).run().stdout.contains("ALERT: howdah-000001"));
    site.howdah(&["pin", "a", "1", "--remove"]).run().exits(0);
    assert!(site.status("a")["alarm"].is_null());
}
