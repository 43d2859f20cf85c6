//! Turns the settings of `[serve]`, and the files that they name, into an address and the rules of access.

use std::fmt::Display;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::path::{Path, PathBuf};

use store::{Error, ErrorKind, Result};

use super::access::{Access, Token, is_loopback};
use super::secret_file::{invalid, read_text};
use super::tls::acceptor;

#[derive(Clone, Debug)]
pub struct Settings {
    /// `HOST:PORT`, or a port on loopback.
    pub listen: String,
    pub token_file: Option<PathBuf>,
    /// The certificate's chain and its key, as PEM.
    pub tls: Option<(PathBuf, PathBuf)>,
}

impl Settings {
    /// Everything but whether the address is free.
    pub fn check(&self) -> Result<()> {
        self.load().map(drop)
    }

    pub(super) fn load(&self) -> Result<(SocketAddr, Access)> {
        let address = address(&self.listen).map_err(|cause| self.bad_address(cause))?;
        let token = self.token_file.as_deref().map(read_token).transpose()?;
        if token.is_none() && !is_loopback(address.ip()) {
            return Err(self.bad_address(
                "other hosts could read the status page, so it needs a token; save the output of \
                 `openssl rand -hex 32` in a file, and name that as token_file under [serve]",
            ));
        }
        let tls = self.tls.as_ref().map(|(certificate, key)| acceptor(certificate, key, None)).transpose()?;
        Ok((address, Access { token, tls }))
    }

    pub(super) fn bad_address(&self, cause: impl Display) -> Error {
        Error::new(ErrorKind::Invalid, cause).at(format_args!("listen {:?}", self.listen))
    }
}

/// Of `HOST:PORT`, or of a port on loopback.
pub fn address(listen: &str) -> Result<SocketAddr, String> {
    let bad = |cause: &dyn Display| format!("{cause}; write HOST:PORT, or a port alone");
    if let Ok(port) = listen.trim().parse::<u16>() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    // The least is IPv4 if there is one, and the same at each reload in whatever order DNS answers.
    listen.trim().to_socket_addrs().map_err(|error| bad(&error))?.min().ok_or_else(|| bad(&"the host has no address"))
}

fn read_token(file: &Path) -> Result<Token> {
    Token::new(&read_text(file)?).map_err(|cause| {
        invalid(file, format_args!("{cause}; save the output of `openssl rand -hex 32` in it, and nothing else"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listening_on(listen: &str) -> Settings {
        Settings { listen: listen.into(), token_file: None, tls: None }
    }

    fn token_in(bytes: &[u8]) -> Result<Token> {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        read_token(file.path())
    }

    #[test]
    fn only_loopback_needs_no_token() {
        for listen in ["9877", " 9877 ", "localhost:9877", "127.8.0.1:0", "[::1]:9877", "[::ffff:127.0.0.1]:9877"] {
            listening_on(listen).check().unwrap();
        }
        for listen in ["0.0.0.0:9877", "[::]:9877", "192.0.2.1:9877"] {
            assert!(listening_on(listen).check().unwrap_err().cause.contains("needs a token"), "{listen}");
        }
    }

    #[test]
    fn a_bad_address_is_told_the_form() {
        for listen in ["", "65536", "127.0.0.1", "127.0.0.1:http"] {
            assert!(listening_on(listen).check().unwrap_err().cause.contains("write HOST:PORT"), "{listen}");
        }
    }

    #[test]
    fn a_token_is_the_same_however_its_file_was_saved() {
        let clean = token_in(b"0123456789abcdef").unwrap();
        let utf16 = Vec::from_iter("\u{feff}0123456789abcdef\r\n".encode_utf16().flat_map(u16::to_le_bytes));
        for saved in [b"0123456789abcdef\n", "\u{feff}\r\n 0123456789abcdef\t\r\n\r\n".as_bytes(), &utf16] {
            assert!(token_in(saved).unwrap() == clean, "{saved:?}");
        }
    }

    #[test]
    fn a_bad_token_is_refused_and_not_shown() {
        for (saved, cause) in [
            (&b""[..], "fewer than 16"),
            (b"hunter2\n", "fewer than 16"),
            (b"hunter2hunter2hunter2\nsecond\n", "one line"),
            ("hunter2hunter2hunter2\u{e9}".as_bytes(), "ASCII"),
            (&b"hunter2".repeat(200), "more than 1024"),
            (b"hunter2hunter2\0hunter2", "not a short text file"),
        ] {
            let error = token_in(saved).err().expect("it is refused").to_string();
            assert!(error.contains(cause) && !error.contains("hunter2"), "{error}");
        }
    }
}
