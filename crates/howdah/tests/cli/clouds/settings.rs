//! Credentials and encryption, from the environment and from Hadoop's configuration.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use testkit::{Azurite, Bucket, Minio};

use super::{AZURITE, GCS, LARGE, MINIO, Prefix, assert_holds, directory, fresh_name};
use crate::command::{Howdah, assert_counts, copy, howdah};
use crate::relay::{Relay, relay};
use crate::spot::DISK;

const FILES: &[(&str, usize)] = &[("d/small", 1000), ("large", LARGE)];

/// Of two settings for a key, the later wins.
fn configured(run: Howdah, settings: &[(&str, &str)]) -> Howdah {
    let property =
        |(name, value): &(&str, &str)| format!("<property><name>{name}</name><value>{value}</value></property>");
    let text = format!("<configuration>{}</configuration>", settings.iter().map(property).collect::<String>());
    run.env([("HADOOP_CONF_DIR", DISK.write(&format!("{}/core-site.xml", fresh_name()), text).parent().unwrap())])
}

fn with_s3a(run: Howdah, more: &[(&str, &str)]) -> Howdah {
    let usual = MINIO.s3a_properties();
    configured(
        run,
        &usual.iter().map(|(name, value)| (*name, &**value)).chain(more.iter().copied()).collect::<Vec<_>>(),
    )
}

fn ls() -> Howdah {
    howdah(["ls", "s3a://bucket/"])
}

#[test]
fn hadoops_settings_are_enough_and_a_buckets_own_come_first() {
    with_s3a(ls(), &[("hadoop.security.authentication", "kerberos")]).run().exits(0);
    let wrong = ("fs.s3a.secret.key", "hush");
    assert!(!with_s3a(ls(), &[wrong]).run().exits(4).says("check the credentials").stderr.contains("hush"));
    with_s3a(ls(), &[wrong, ("fs.s3a.bucket.bucket.secret.key", Minio::SECRET_KEY)]).run().exits(0);
}

#[test]
fn the_list_of_providers_is_followed() {
    let providers = |list| with_s3a(ls(), &[("fs.s3a.secret.key", "wrong"), ("fs.s3a.aws.credentials.provider", list)]);
    let environment = "com.amazonaws.auth.EnvironmentVariableCredentialsProvider";
    providers(environment).env(MINIO.env()).run().exits(0);
    providers(environment).run().exits(4).says("no credentials");
    providers("com.example.VaultProvider").env(MINIO.env()).run().exits(4).says("cannot run VaultProvider");
    providers("org.apache.hadoop.fs.s3a.AnonymousAWSCredentialsProvider").run().says("AccessDenied");
    let role = [
        ("fs.s3a.aws.credentials.provider", "org.apache.hadoop.fs.s3a.auth.AssumedRoleCredentialProvider"),
        ("fs.s3a.assumed.role.arn", "arn:aws:iam::123456789012:role/backup"),
        ("fs.s3a.assumed.role.sts.endpoint", &MINIO.endpoint()),
    ];
    with_s3a(ls(), &role).run().exits(0);
}

#[test]
fn a_wrong_region_is_put_right_by_the_service() {
    let (source, target) = (directory(&[("file", 1)]), Prefix::new(&*MINIO));
    target.copy_from(source).env([("AWS_REGION", "eu-west-1")]).run().exits(0);
}

#[test]
fn a_relay_carries_the_bytes() {
    let (relay, target) = (Relay::start(relay("127.0.0.1/32")), Prefix::new(&*MINIO));
    target.copy_from(directory(&[("file", 100_000)])).args(relay.via("--target-via")).run().exits(0);
    relay.assert_carried(MINIO.address, 100_000);
}

#[test]
fn a_profile_of_aws_is_read() {
    let (id, secret) = (Minio::ACCESS_KEY, Minio::SECRET_KEY);
    let text = format!("[profile backup]\naws_access_key_id = {id}\naws_secret_access_key = {secret}\n");
    let file = DISK.write(&fresh_name(), text).display().to_string();
    let variables = [("AWS_CONFIG_FILE", &*file), ("AWS_PROFILE", "backup"), ("AWS_ENDPOINT_URL", &MINIO.endpoint())];
    ls().env(variables).run().exits(0);
}

#[test]
fn keys_for_one_prefix_are_enough() {
    let (source, target, back) = (directory(FILES), Prefix::new(&*MINIO), directory(&[]));
    let objects = ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"];
    let keys = MINIO.keys_limited_to(&json!({ "Version": "2012-10-17", "Statement": [
        { "Effect": "Allow", "Action": objects, "Resource": format!("arn:aws:s3:::bucket/{}", target.key("*")) },
        { "Effect": "Allow", "Action": "s3:ListBucket", "Resource": "arn:aws:s3:::bucket",
          "Condition": { "StringLike": { "s3:prefix": target.key("*") } } },
    ]}));
    target.copy_from(&source).env(keys.clone()).run().exits(0);
    target.copy_to(&back).env(keys.clone()).run().exits(0);
    Prefix::new(&*MINIO).copy_to(&back).args(["--delete"]).env(keys).run().exits(1).says("AccessDenied");
    assert_holds(&back, FILES);
}

/// Writes the files, labels them anew, moves one aside, and reads them back.
fn exercise(url: &str, prepare: impl Fn(Howdah) -> Howdah) {
    let (source, back) = (directory(&[FILES, &[("becomes-a-directory", LARGE)]].concat()), directory(&[]));
    prepare(copy(&source, url)).run().exits(0);
    FILES
        .iter()
        .for_each(|(name, _)| fs::set_permissions(source.join(name), PermissionsExt::from_mode(0o604)).unwrap());
    fs::remove_file(source.join("becomes-a-directory")).unwrap();
    fs::create_dir(source.join("becomes-a-directory")).unwrap();
    let report = prepare(copy(&source, url)).args(["--delete", "--allow-mass-delete"]).report(0);
    assert_counts(&report, [("bytes", 0), ("deleted", 1)]);
    prepare(copy(url, &back)).run().exits(0);
    assert_holds(&back, FILES);
    assert_eq!(fs::metadata(back.join("large")).unwrap().permissions().mode() & 0o777, 0o604);
}

#[test]
fn the_service_encrypts_as_the_settings_ask_under_old_names_and_new() {
    let with_its_key = [("fs.s3a.server-side-encryption-algorithm", "AES256")];
    // Above the threshold, copies inside the service go in parts.
    let with_a_kms = [
        ("fs.s3a.encryption.algorithm", "AES256"),
        ("fs.s3a.bucket.bucket.server-side-encryption-algorithm", "SSE-KMS"),
        ("fs.s3a.encryption.key", Minio::KMS_KEY),
        ("fs.s3a.multipart.threshold", "6M"),
    ];
    for (settings, expected) in [(&with_its_key[..], "AES256"), (&with_a_kms, "aws:kms")] {
        let target = Prefix::new(&*MINIO);
        exercise(&target.url, |run| with_s3a(run, settings));
        for (name, _) in FILES {
            assert_eq!(MINIO.header(&target.key(name), "x-amz-server-side-encryption").as_deref(), Some(expected));
        }
        assert!(target.uploads().is_empty());
    }
}

#[test]
fn a_customers_key_goes_only_over_tls_and_is_needed_to_read() {
    let (minio, authority) = Minio::start_with_tls();
    let key = [("fs.s3a.encryption.algorithm", "SSE-C"), ("fs.s3a.encryption.key", &format!("{}=", "A".repeat(43)))];
    with_s3a(ls(), &key).run().exits(2).says("in the clear");
    let reach = |run: Howdah| run.env(minio.env()).env([("AWS_ENDPOINT_URL", format!("https://{}", minio.address))]);
    reach(ls()).run().exits(4).says("not trusted");
    let trusting = |run| reach(run).env([("SSL_CERT_FILE", &authority)]);
    exercise("s3://bucket/tree", |run| configured(trusting(run), &key));
    trusting(copy("s3://bucket/tree/large", directory(&[]).join("large"))).run().exits(1);
}

#[test]
fn a_setting_that_cannot_be_honoured_is_refused() {
    let refused = [
        ("fs.s3a.encryption.algorithm", "CSE-KMS"),
        ("fs.s3a.bucket.bucket.encryption.algorithm", "ROT13"),
        ("fs.s3a.encryption.context", "a=b"),
        ("fs.s3.cse.enabled", "true"),
        ("fs.s3a.accesspoint.required", "true"),
    ];
    for setting in refused {
        with_s3a(ls(), &[setting]).run().exits(2).says(setting.0);
    }
    for name in ["fs.gs.auth.service.account.private.key", "google.cloud.auth.service.account.keyfile"] {
        let run = howdah(["ls", &GCS.url()]).env(GCS.env());
        configured(run, &[(name, "any")]).run().exits(2).says(name);
    }
    let source = Prefix::new(&*MINIO);
    MINIO.put_with(&source.key("sealed"), b"x", &[("x-amz-meta-x-amz-key-v2", "a")]);
    source.copy_to(directory(&[])).run().exits(1).says("client-side encryption");
}

#[test]
fn azure_is_reached_by_hadoops_settings_or_a_connection_string() {
    let host = format!("{}.dfs.core.windows.net", Azurite::ACCOUNT);
    let (key, endpoint) = (format!("fs.azure.account.key.{host}"), AZURITE.endpoint());
    let url = format!("abfss://bucket@{host}/{}", fresh_name());
    let with_key = |run, value| configured(run, &[(&key, value), ("fs.azure.abfs.endpoint", &endpoint)]);
    exercise(&url, |run| with_key(run, Azurite::KEY));
    with_key(howdah(["ls", &url]), "d3Jvbmc=").run().says("Authorization");
    let text = format!("AccountName={};AccountKey={};BlobEndpoint={endpoint}", Azurite::ACCOUNT, Azurite::KEY);
    howdah(["ls", &url]).env([("AZURE_STORAGE_CONNECTION_STRING", text)]).run().exits(0);
}

#[test]
fn a_shared_access_signature_is_enough_and_is_never_shown() {
    let signed = |run: Howdah, endpoint: &str, token: &str| {
        let login = [("ACCOUNT_NAME", Azurite::ACCOUNT), ("ENDPOINT", endpoint), ("SAS_TOKEN", token)];
        let login = login.map(|(name, value)| (format!("AZURE_STORAGE_{name}"), value));
        run.env(login).env([("AZURE_CREDENTIAL_TYPE", "sas_token")])
    };
    let (stored, endpoint, token) = (Prefix::new(&*AZURITE), AZURITE.endpoint(), Azurite::shared_access_signature());
    exercise(&stored.url, |run| signed(run, &endpoint, &token));
    // A port that nothing listens on.
    let closed = format!("http://{}", std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
    for endpoint in [&endpoint, &closed] {
        let ended = signed(howdah(["ls", "-vv", &stored.url]), endpoint, &token.replace("sig=", "sig=hush")).run();
        assert!(ended.code != Some(0) && !ended.stderr.contains("hush"), "{ended:#?}");
    }
}
