//! A private certificate authority, and the certificate that it gives every daemon.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use super::{Jdk, cache, run};

/// Of every store.
pub const STORE_PASSWORD: &str = "testkit-only";

const STEPS: [&str; 7] = [
    "-genkeypair -keystore server.p12 -alias ca -dname CN=testkit -ext bc:c",
    "-genkeypair -keystore server.p12 -alias server -dname CN=localhost -signer ca -ext san=dns:localhost,ip:127.0.0.1",
    "-exportcert -keystore server.p12 -alias ca -rfc -file trust.pem",
    "-delete -keystore server.p12 -alias ca",
    "-importcert -keystore trust.p12 -noprompt -file trust.pem",
    "-importcert -keystore trust.jks -storetype jks -noprompt -file trust.pem",
    "-importkeystore -srckeystore server.p12 -srcstorepass testkit-only -destkeystore server.jks -deststoretype jks",
];

/// The directory with the daemons' `server.p12` and `server.jks`, and the authority as `trust.p12`, `trust.jks` and `trust.pem`.
pub fn authority() -> PathBuf {
    cache::entry(&cache::name_for("authority", STEPS), |dir| {
        fs::create_dir_all(dir).expect("write to the cache");
        for step in STEPS {
            let key = if step.starts_with("-genkeypair") { "-keyalg RSA -startdate -1y -validity 20000" } else { "" };
            let arguments = step.split(' ').chain(key.split_whitespace()).chain(["-storepass", STORE_PASSWORD]);
            run(Command::new(Jdk::v17().program("keytool")).args(arguments).current_dir(dir));
        }
    })
}
