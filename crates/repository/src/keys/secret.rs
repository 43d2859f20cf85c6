//! A key or a passphrase: reading one from its file, and wrapping a master key with it.

use std::io::Read;
use std::sync::Arc;

use age::secrecy::{ExposeSecret, SecretString};
use icu_normalizer::ComposingNormalizerBorrowed;
use store::{Error, ErrorKind, Result};

const LONGEST_FILE: u64 = 64 << 10;
const SHORTEST_PUBLIC_KEY: usize = 62;
/// scrypt then takes 128 MiB. Keys that ask for more are not tried, since anyone who can write can add one.
const WORK: u8 = 17;

#[derive(Clone)]
pub enum Secret {
    Key(Arc<age::pq::Identity>),
    /// The kind that `age-keygen` makes by default.
    ClassicKey(Arc<age::x25519::Identity>),
    Passphrase(SecretString),
}

impl Secret {
    /// A line that `age-keygen` writes is a key. Any other text is a passphrase, without the space around its lines.
    pub fn read(file: &std::path::Path) -> Result<Secret> {
        let read = hadoop::small_file::read(file);
        let secret =
            read.map_err(|error| error.to_string()).and_then(|bytes| Secret::parse(&bytes).map_err(String::from));
        secret
            .map_err(|cause| Error::new(ErrorKind::Invalid, cause).at(format_args!("the key file {}", file.display())))
    }

    fn parse(bytes: &[u8]) -> Result<Secret, &'static str> {
        if bytes.len() as u64 > LONGEST_FILE {
            return Err("it is over 64 KiB; check that it is the right file");
        }
        let mut decoded =
            encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let mut text = String::new();
        if decoded.read_to_string(&mut text).is_err() {
            return Ok(Secret::Passphrase(hex::encode(bytes.trim_ascii()).into()));
        }
        let lines = Vec::from_iter(text.split(['\r', '\n']).map(str::trim).filter(|line| !line.is_empty()));
        let is_of_age = |line: &&&str| line.get(..4).is_some_and(|start| start.eq_ignore_ascii_case("AGE-"));
        let is_public = |word: &str| word.starts_with("age1") && word.len() >= SHORTEST_PUBLIC_KEY;
        match lines.iter().filter(is_of_age).collect::<Vec<_>>()[..] {
            [key] => match (key.to_uppercase().parse(), key.to_uppercase().parse()) {
                (Ok(identity), _) => Ok(Secret::Key(Arc::new(identity))),
                (_, Ok(identity)) => Ok(Secret::ClassicKey(Arc::new(identity))),
                _ => Err("its line that begins with AGE- is no whole secret key; copy it again"),
            },
            [_, ..] => Err("it has several keys; put one in a file of its own"),
            [] if lines.is_empty() => Err("it is empty; write a passphrase in it, or run `howdah key new`"),
            [] if text.split_whitespace().any(is_public) => {
                Err("it has a public key; give the file with the secret one")
            }
            [] => Ok(Secret::Passphrase(
                ComposingNormalizerBorrowed::new_nfc().normalize(&lines.join("\n")).as_ref().into(),
            )),
        }
    }

    /// What a new key file holds.
    pub fn generate() -> String {
        format!("{}\n", age::pq::Identity::generate().to_string().expose_secret())
    }

    pub(super) fn wrap(self, master: [u8; 32]) -> Result<Vec<u8>> {
        let plain = [master, self.vouch_for(&master).into()].concat();
        let wrapped = match self {
            Secret::Key(identity) => age::encrypt(&identity.to_public(), &plain),
            Secret::ClassicKey(identity) => age::encrypt(&identity.to_public(), &plain),
            Secret::Passphrase(words) => {
                let mut recipient = age::scrypt::Recipient::new(words);
                recipient.set_work_factor(WORK);
                age::encrypt(&recipient, &plain)
            }
        };
        wrapped.map_err(|error| Error::new(ErrorKind::Other, error))
    }

    pub(super) fn unwrap(&self, wrapped: &[u8]) -> Option<[u8; 32]> {
        let plain = match self.clone() {
            Secret::Key(identity) => age::decrypt(&*identity, wrapped),
            Secret::ClassicKey(identity) => age::decrypt(&*identity, wrapped),
            Secret::Passphrase(words) => {
                let mut identity = age::scrypt::Identity::new(words);
                identity.set_max_work_factor(WORK);
                age::decrypt(&identity, wrapped)
            }
        };
        let plain = plain.ok()?;
        let (master, tag) = plain.split_first_chunk()?;
        (self.vouch_for(master) == *tag).then_some(*master)
    }

    /// Anyone who knows the public key can wrap a master key of their own to it. This takes the secret.
    fn vouch_for(&self, master: &[u8; 32]) -> blake3::Hash {
        let text = match self {
            Secret::Key(identity) => identity.to_string(),
            Secret::ClassicKey(identity) => identity.to_string(),
            Secret::Passphrase(words) => words.clone(),
        };
        blake3::keyed_hash(&blake3::derive_key("howdah 1 key", text.expose_secret().as_bytes()), master)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn essence(bytes: &[u8]) -> String {
        match Secret::parse(bytes).unwrap() {
            Secret::Key(identity) => identity.to_public().to_string(),
            Secret::ClassicKey(identity) => identity.to_public().to_string(),
            Secret::Passphrase(words) => words.expose_secret().into(),
        }
    }

    #[test]
    fn a_key_file_as_people_save_it_is_the_same_key() {
        let key = Secret::generate();
        #[expect(deprecated, reason = "people have such keys")]
        let classic = age::x25519::Identity::generate().to_string();
        for clean in ["pass wörd", key.trim(), classic.expose_secret()] {
            let utf16 = Vec::from_iter(format!("\u{feff}{clean}\r\n").encode_utf16().flat_map(u16::to_le_bytes));
            let texts = [format!("{clean}\n"), format!("\u{feff}\r\n {clean} \r\n\r\n")].map(String::into_bytes);
            assert!(texts.iter().chain([&utf16]).all(|text| essence(text) == essence(clean.as_bytes())));
        }
        assert_eq!(essence(format!("# created: today\n{}", key.to_lowercase()).as_bytes()), essence(key.as_bytes()));
        assert_ne!(essence(b"\x80\x81\n"), essence(b"\x80\x82\n"));
        assert_eq!(essence(b"w\xf6rd\r\n"), essence(b"w\xf6rd"));
        assert_eq!(essence("cafe\u{301}".as_bytes()), essence("caf\u{e9}".as_bytes()));
        let public = format!("Public key: {}", essence(key.as_bytes()));
        for bad in [" \n", &key[..40], &key.repeat(2), &public, &"x".repeat(70_000)] {
            assert!(Secret::parse(bad.as_bytes()).is_err());
        }
    }

    #[test]
    fn a_master_key_that_was_wrapped_with_the_public_key_alone_is_not_taken() {
        let identity = Arc::new(age::pq::Identity::generate());
        let (secret, other, master) = (Secret::Key(identity.clone()), Secret::Passphrase("theirs".into()), [7; 32]);
        let opens = |plain: &[u8]| secret.unwrap(&age::encrypt(&identity.to_public(), plain).unwrap()).is_some();
        let signed_by = |it: &Secret| [master, it.vouch_for(&master).into()].concat();
        assert!(opens(&signed_by(&secret)) && !opens(&signed_by(&other)) && !opens(&master));
    }
}
