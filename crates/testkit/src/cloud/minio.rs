//! MinIO, a real server of S3's protocol.

use std::net::SocketAddr;
use std::process::Child;

use ring::digest::{SHA256, digest};

use super::web::{escape_key, hmac, query_string, send, spawn_logged, texts, try_to_send, unescape};
use super::{BUCKET, Bucket};
use crate::ports::Ports;
use crate::sandbox::Sandbox;
use crate::setup::MINIO;
use crate::wait_until;

const REGION: &str = "us-east-1";

pub struct Minio {
    pub address: SocketAddr,
    process: Child,
    pub(super) sandbox: Sandbox,
    _ports: Ports,
}

fn hex(bytes: impl AsRef<[u8]>) -> String {
    bytes.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

impl Minio {
    pub const ACCESS_KEY: &str = "testkit";
    pub const SECRET_KEY: &str = "only-for-loopback";
    /// The one key of its KMS.
    pub const KMS_KEY: &str = "testkit-key";

    pub fn start() -> Minio {
        Minio::start_with_bucket(&[])
    }

    /// Its bucket keeps every version, and can lock them.
    pub fn start_with_object_lock() -> Minio {
        Minio::start_with_bucket(&[("x-amz-bucket-object-lock-enabled", "true")])
    }

    fn start_with_bucket(headers: &[(&str, &str)]) -> Minio {
        let minio = Minio::launch(Sandbox::create());
        let health = format!("{}/minio/health/cluster", minio.endpoint());
        wait_until("MinIO is up", || minreq::get(&health).send().is_ok_and(|reply| reply.status_code == 200));
        minio.request("PUT", "", &[], headers, b"");
        minio
    }

    /// One that speaks only TLS, which this client does not. Also returns the certificate of its authority.
    pub fn start_with_tls() -> (Minio, std::path::PathBuf) {
        let sandbox = Sandbox::create();
        let openssl = |arguments: &str| {
            let new = "req -x509 -newkey rsa:2048 -nodes -days 2";
            crate::setup::run(
                sandbox
                    .command(crate::setup::OPENSSL.program("openssl"))
                    .args(new.split(' '))
                    .args(arguments.split(' ')),
            )
        };
        sandbox.mkdir("certs");
        sandbox.mkdir(&format!("data/{BUCKET}"));
        openssl("-subj /CN=authority -keyout authority.key -out authority.pem");
        openssl(
            "-subj /CN=minio -keyout certs/private.key -out certs/public.crt -CA authority.pem -CAkey authority.key \
             -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false",
        );
        let (authority, minio) = (sandbox.path().join("authority.pem"), Minio::launch(sandbox));
        let log = minio.sandbox.path().join("logs/server.log");
        wait_until("MinIO is up", || std::fs::read_to_string(&log).is_ok_and(|log| log.contains("API: ")));
        (minio, authority)
    }

    fn launch(sandbox: Sandbox) -> Minio {
        let mut ports = Ports::claim();
        let (address, mut command) = (ports.take(), sandbox.command(MINIO.program("minio")));
        command.args(["server", "--address", &address.to_string(), "--certs-dir", "certs", "data"]).envs([
            ("MINIO_ROOT_USER", Minio::ACCESS_KEY),
            ("MINIO_ROOT_PASSWORD", Minio::SECRET_KEY),
            ("MINIO_KMS_SECRET_KEY", &format!("{}:{}=", Minio::KMS_KEY, "A".repeat(43))),
            ("MINIO_SITE_REGION", REGION),
            ("MINIO_BROWSER", "off"),
            ("MINIO_UPDATE", "off"),
        ]);
        Minio { address, process: spawn_logged(&sandbox, &mut command), sandbox, _ports: ports }
    }

    pub fn endpoint(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    /// The variables with which rclone knows the bucket as `minio:bucket`.
    pub fn rclone_env(&self) -> Vec<(String, String)> {
        let settings = [
            ("TYPE", "s3"),
            ("PROVIDER", "Minio"),
            ("ENDPOINT", &self.endpoint()),
            ("ACCESS_KEY_ID", Minio::ACCESS_KEY),
            ("SECRET_ACCESS_KEY", Minio::SECRET_KEY),
        ];
        settings.map(|(name, value)| (format!("RCLONE_CONFIG_MINIO_{name}"), value.to_owned())).into()
    }

    pub fn header(&self, key: &str, name: &str) -> Option<String> {
        let headers = self.request("HEAD", key, &[], &[], b"").headers;
        headers.into_iter().find(|(other, _)| other.eq_ignore_ascii_case(name)).map(|(_, value)| value)
    }

    pub fn put_with(&self, key: &str, bytes: &[u8], headers: &[(&str, &str)]) {
        self.request("PUT", key, &[], headers, bytes);
    }

    pub fn begin_upload(&self, key: &str) {
        self.request("POST", key, &[("uploads", "")], &[], b"");
    }

    /// The variables for temporary keys that allow only what an IAM policy does.
    pub fn keys_limited_to(&self, policy: &serde_json::Value) -> Vec<(&'static str, String)> {
        let form =
            query_string(&[("Action", "AssumeRole"), ("Version", "2011-06-15"), ("Policy", &policy.to_string())]);
        let headers = [("content-type", "application/x-www-form-urlencoded")];
        let reply = self.signed("sts", "POST", ("/", ""), &headers, form.as_bytes());
        let variables = [
            ("AWS_ACCESS_KEY_ID", "AccessKeyId"),
            ("AWS_SECRET_ACCESS_KEY", "SecretAccessKey"),
            ("AWS_SESSION_TOKEN", "SessionToken"),
        ];
        variables.map(|(variable, element)| (variable, texts(reply.as_bytes(), element).remove(0))).into()
    }

    /// From now on every new object is locked in compliance mode.
    pub fn lock_by_default(&self, days: u32) {
        let rule =
            format!("<Rule><DefaultRetention><Mode>COMPLIANCE</Mode><Days>{days}</Days></DefaultRetention></Rule>");
        let body = format!(
            "<ObjectLockConfiguration><ObjectLockEnabled>Enabled</ObjectLockEnabled>{rule}</ObjectLockConfiguration>"
        );
        self.request("PUT", "", &[("object-lock", "")], &[], body.as_bytes());
    }

    /// The key and the id of the first thousand versions and delete markers under a prefix.
    pub fn versions(&self, prefix: &str) -> Vec<(String, String)> {
        let page = self.request("GET", "", &[("versions", ""), ("prefix", prefix)], &[], b"");
        texts(page.as_bytes(), "Key").into_iter().zip(texts(page.as_bytes(), "VersionId")).collect()
    }

    /// Whether a request is allowed with what [`Minio::keys_limited_to`] has given.
    pub fn allows(
        &self,
        keys: &[(&str, String)],
        method: &str,
        key: &str,
        query: &[(&str, &str)],
        body: &[u8],
    ) -> bool {
        let [(_, id), (_, secret), (_, token)] = keys else { panic!("these are not temporary keys") };
        let (path, query) = (format!("/{BUCKET}/{}", escape_key(key)), query_string(query));
        let headers = self.sign((id, secret), "s3", method, (&path, &query), &[("x-amz-security-token", token)], body);
        try_to_send(method, &format!("{}{path}?{query}", self.endpoint()), &headers, body).status_code < 300
    }

    fn request(
        &self,
        method: &str,
        key: &str,
        query: &[(&str, &str)],
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> minreq::Response {
        self.signed("s3", method, (&format!("/{BUCKET}/{}", escape_key(key)), &query_string(query)), headers, body)
    }

    fn signed(
        &self,
        service: &str,
        method: &str,
        (path, query): (&str, &str),
        extra: &[(&str, &str)],
        body: &[u8],
    ) -> minreq::Response {
        let headers = self.sign((Minio::ACCESS_KEY, Minio::SECRET_KEY), service, method, (path, query), extra, body);
        send(method, &format!("{}{path}?{query}", self.endpoint()), &headers, body)
    }

    fn sign(
        &self,
        (id, secret): (&str, &str),
        service: &str,
        method: &str,
        (path, query): (&str, &str),
        extra: &[(&str, &str)],
        body: &[u8],
    ) -> Vec<(String, String)> {
        let (time, host) = (jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string(), self.address.to_string());
        let hash = hex(digest(&SHA256, body));
        let mut signed = [&[("host", &*host), ("x-amz-date", &time), ("x-amz-content-sha256", &hash)], extra].concat();
        signed.sort();
        let lines: String = signed.iter().map(|(name, value)| format!("{name}:{value}\n")).collect();
        let names = signed.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(";");
        let canonical = hex(digest(&SHA256, format!("{method}\n{path}\n{query}\n{lines}\n{names}\n{hash}").as_bytes()));
        let scope = format!("{}/{REGION}/{service}/aws4_request", &time[..8]);
        let key = scope.split('/').fold(format!("AWS4{secret}").into_bytes(), |key, part| hmac(&key, part));
        let signature = hex(hmac(&key, &format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{canonical}")));
        let authorization =
            format!("AWS4-HMAC-SHA256 Credential={id}/{scope}, SignedHeaders={names}, Signature={signature}");
        let headers =
            signed.into_iter().filter(|(name, _)| *name != "host").chain([("authorization", &*authorization)]);
        headers.map(|(name, value)| (name.to_owned(), value.to_owned())).collect()
    }
}

impl Bucket for Minio {
    fn url(&self) -> String {
        format!("s3://{BUCKET}")
    }

    fn env(&self) -> Vec<(&'static str, String)> {
        vec![
            ("AWS_ACCESS_KEY_ID", Minio::ACCESS_KEY.into()),
            ("AWS_SECRET_ACCESS_KEY", Minio::SECRET_KEY.into()),
            ("AWS_ENDPOINT_URL", self.endpoint()),
            ("AWS_REGION", REGION.into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ]
    }

    fn put(&self, key: &str, bytes: &[u8]) {
        self.put_with(key, bytes, &[]);
    }

    fn get(&self, key: &str) -> Vec<u8> {
        self.request("GET", key, &[], &[], b"").into_bytes()
    }

    fn delete(&self, key: &str) {
        self.request("DELETE", key, &[], &[], b"");
    }

    fn keys(&self, prefix: &str) -> Vec<String> {
        let (mut keys, mut token) = (Vec::new(), None::<String>);
        loop {
            let mut query = vec![("list-type", "2"), ("encoding-type", "url"), ("prefix", prefix)];
            query.extend(token.as_deref().map(|token| ("continuation-token", token)));
            let page = self.request("GET", "", &query, &[], b"");
            keys.extend(texts(page.as_bytes(), "Key").iter().map(|key| unescape(&key.replace('+', " "))));
            token = texts(page.as_bytes(), "NextContinuationToken").pop();
            if token.is_none() {
                return keys;
            }
        }
    }

    /// MinIO takes a prefix here for a whole key.
    fn uploads(&self, prefix: &str) -> Vec<String> {
        let all = texts(self.request("GET", "", &[("uploads", "")], &[], b"").as_bytes(), "Key");
        all.into_iter().filter(|key| key.starts_with(prefix)).collect()
    }
}
