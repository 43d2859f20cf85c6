//! Headless Chromium, driven over WebDriver.

use std::net::TcpStream;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::child::OwnedChild;
use crate::ports::Ports;
use crate::sandbox::Sandbox;
use crate::setup::CHROMIUM;
use crate::wait::wait_until;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server";
/// The page may need no other host, and the browser is to call none.
const NO_NAMES: &str = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1";

pub struct Browser {
    session: String,
    _driver: OwnedChild,
    /// It ends the browser.
    _sandbox: Sandbox,
    _ports: Ports,
}

impl Browser {
    pub fn start() -> Browser {
        let (sandbox, mut ports) = (Sandbox::create(), Ports::claim());
        let (address, mut command) = (ports.take(), sandbox.command(CHROMIUM.program("chromedriver")));
        command.arg(format!("--port={}", address.port())).env("HOME", sandbox.path()).env("TMPDIR", sandbox.path());
        let driver = OwnedChild::spawn(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()));
        let session = format!("http://{address}/session");
        let mut browser = Browser { session, _driver: driver, _sandbox: sandbox, _ports: ports };
        wait_until("ChromeDriver is up", || TcpStream::connect(address).is_ok());
        // Chromium's own sandbox does not start under root.
        let unconfined = nix::unistd::geteuid().is_root().then_some("--no-sandbox");
        let flags = Vec::from_iter(FLAGS.split(' ').chain([NO_NAMES, "--window-size=1280,1000"]).chain(unconfined));
        let wishes = json!({
            "acceptInsecureCerts": true,
            "goog:chromeOptions": { "args": flags },
            "goog:loggingPrefs": { "browser": "WARNING" },
        });
        let opened = browser.call("", json!({ "capabilities": { "alwaysMatch": wishes } }));
        browser.session += &format!("/{}", opened["sessionId"].as_str().expect("a session has an id"));
        browser
    }

    pub fn open(&self, url: &str) {
        self.call("/url", json!({ "url": url }));
    }

    /// Runs the body of a function in the page.
    pub fn run(&self, script: &str) -> Value {
        self.call("/execute/sync", json!({ "script": script, "args": [] }))
    }

    /// The text of each element that matches and is shown.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts = self.run(&format!("return {all}.filter(it => it.checkVisibility()).map(it => it.textContent)"));
        serde_json::from_value(texts).expect("texts are strings")
    }

    /// Waits for an element that matches and has these words in it.
    #[track_caller]
    pub fn sees(&self, selector: &str, words: &str) {
        let is_shown = || self.texts(selector).iter().any(|text| text.contains(words));
        wait_until(&format!("{selector} shows {words:?}"), is_shown);
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.call(&format!("{}/click", self.element(selector)), json!({}));
    }

    #[track_caller]
    pub fn type_in(&self, selector: &str, text: &str) {
        self.call(&format!("{}/value", self.element(selector)), json!({ "text": text }));
    }

    pub fn resize(&self, width: u32, height: u32) {
        let screen = json!({ "width": width, "height": height, "deviceScaleFactor": 1, "mobile": false });
        self.call("/goog/cdp/execute", json!({ "cmd": "Emulation.setDeviceMetricsOverride", "params": screen }));
    }

    /// What the console has had since the last call: exceptions, failed loads and breaches of the page's policy.
    pub fn complaints(&self) -> Vec<String> {
        let entries = self.call("/se/log", json!({ "type": "browser" }));
        entries.as_array().expect("a log is a list").iter().map(|entry| entry["message"].to_string()).collect()
    }

    #[track_caller]
    fn element(&self, selector: &str) -> String {
        self.sees(selector, "");
        let found = self.call("/element", json!({ "using": "css selector", "value": selector }));
        let id = found.as_object().and_then(|reference| reference.values().next()?.as_str());
        format!("/element/{}", id.expect("an element has an id"))
    }

    #[track_caller]
    fn call(&self, path: &str, body: Value) -> Value {
        let request = minreq::post(format!("{}{path}", self.session)).with_body(body.to_string()).with_timeout(240);
        let response = request.send().unwrap_or_else(|error| panic!("ChromeDriver, {path}: {error}"));
        let mut reply: Value = serde_json::from_slice(response.as_bytes()).expect("ChromeDriver answers in JSON");
        assert_eq!(response.status_code, 200, "{path} {body}: {}", reply["value"]["message"]);
        reply["value"].take()
    }
}
