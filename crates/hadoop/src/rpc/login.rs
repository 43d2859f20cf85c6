//! Logs a connection in with SASL: by a token if there is one for the server, and otherwise by Kerberos.

use std::net::SocketAddr;

use prost::Message;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use super::fault::Fault;
use super::frame::{FrameError, Inbox, Reply};
use super::handshake::Caller;
use super::messages::{STATUS_SUCCESS, SaslMessage, SaslMethod, SaslState};
use super::wrapping::append_sasl_frame;
use super::{Error, Service};
use crate::identity::demands_kerberos;
use crate::kerberos::ServerPrincipal;
use crate::sasl::{Digest, Gssapi, Layer, Mechanism, Protections};
use crate::{Address, Config, ConfigError, Dialer, Identity, SaslError, Token};

/// The magic word, the version, the service class, and -33 for SASL.
const SASL_PREAMBLE: &[u8] = b"hrpc\x09\x00\xdf";
const LARGEST_SASL_MESSAGE: usize = 1 << 20;

/// What a client's configuration demands of its connections.
pub(super) struct Security {
    is_secure: bool,
    /// If a server may turn out not to be secure: those that still may not.
    simple_except: Option<Vec<Address>>,
    token: Option<Token>,
    protections: Protections,
    server_principal: ServerPrincipal,
}

/// How a connection showed whose it is.
pub(super) enum Proof {
    Name,
    Kerberos(Option<Layer>),
    Token(Option<Layer>),
}

impl Security {
    pub(super) fn new(
        service: &Service,

        identity: &Identity,
        token: Token,
        config: &Config,
    ) -> Result<Security, ConfigError> {
        let is_secure = identity.is_secure() || demands_kerberos(config)?;
        let mut simple_except = Some(Vec::new());
        if is_secure {
            // The key is for reaching another cluster with this one's configuration. It never covers this one.
            let falls_back = config.flag("ipc.client.fallback-to-simple-auth-allowed")?.unwrap_or(false);
            simple_except = falls_back.then(|| config.namenodes(None)).transpose()?;
        }
        Ok(Security {
            is_secure,
            simple_except,
            token: Some(token).filter(|token| !token.is_empty()),
            protections: Protections::new("hadoop.rpc.protection", config)?,
            server_principal: ServerPrincipal::new(service.principal_key, config)?,
        })
    }

    /// One server has many names, so they are compared as they resolve.
    async fn may_be_simple(&self, address: &Address, peer: Option<SocketAddr>, dialer: &Dialer) -> bool {
        let Some(secure) = &self.simple_except else { return false };
        for own in secure {
            if dialer.may_be_same(own, address, peer).await {
                return false;
            }
        }
        true
    }

    pub(super) fn needs_sasl(&self) -> bool {
        self.is_secure || self.token.is_some()
    }
}

impl Proof {
    pub(super) fn into_layer(self) -> Option<Layer> {
        match self {
            Proof::Name => None,
            Proof::Kerberos(layer) | Proof::Token(layer) => layer,
        }
    }
}

pub(super) async fn log_in(caller: &Caller, address: &Address, socket: &mut TcpStream) -> Result<Proof, Fault> {
    let Caller { security, identity, dialer, .. } = caller;
    let peer = socket.peer_addr().ok();
    let mut talk = Talk { address, socket, inbox: Inbox::new(LARGEST_SASL_MESSAGE), unsent: SASL_PREAMBLE.to_vec() };
    let offer = talk.exchange(SaslMessage::new(SaslState::Negotiate, None)).await?;
    let offered = |name: &str| offer.methods.iter().find(|method| method.method == name);

    let token = match &security.token {
        Some(token) => Some(token.clone()),
        None => identity.tokens().for_address(address, dialer).await,
    };
    if let (Some(method), Some(token)) = (offered("TOKEN"), &token) {
        return talk.log_in_by_token(method, token, security).await.map(Proof::Token);
    }
    if let Some(method) = offered("KERBEROS") {
        return talk.log_in_by_kerberos(method, identity, security).await.map(Proof::Kerberos);
    }
    // A server with no security at all skips the offer and announces success.
    if offered("SIMPLE").is_none() && offer.state != SaslState::Success as i32 {
        return Err(talk.refused("it takes neither Kerberos nor any token at hand; check the address"));
    }
    if !security.may_be_simple(address, peer, dialer).await {
        return Err(talk.refused(
            "it does not authenticate, though its configuration asks for Kerberos; if this cluster is not meant to \
             be secure, give it a configuration directory of its own",
        ));
    }
    if let Some(method) = offered("SIMPLE") {
        talk.send(SaslMessage::initiate(method, None)).await?;
    }
    Ok(Proof::Name)
}

struct Talk<'a> {
    address: &'a Address,
    socket: &'a mut TcpStream,
    inbox: Inbox,
    unsent: Vec<u8>,
}

impl Talk<'_> {
    async fn log_in_by_token(
        &mut self,
        method: &SaslMethod,
        token: &Token,
        security: &Security,
    ) -> Result<Option<Layer>, Fault> {
        if method.mechanism != "DIGEST-MD5" {
            return Err(self.refused(format!("it checks tokens by {}, not DIGEST-MD5; use Kerberos", method.mechanism)));
        }
        let mut digest = Digest::with_token(method.protocol(), method.server_id(), token, security.protections.clone());
        let response = digest.respond(method.challenge()).map_err(|error| self.refused(error))?;
        self.prove(Box::new(digest), SaslMessage::initiate(method, Some(response))).await
    }

    async fn log_in_by_kerberos(
        &mut self,
        method: &SaslMethod,
        identity: &Identity,
        security: &Security,
    ) -> Result<Option<Layer>, Fault> {
        let login = identity.kerberos().ok_or_else(|| self.refused(super::fault::DEMANDS_KERBEROS))?;
        let checked = security.server_principal.check(method.protocol(), method.server_id(), &self.address.host).await;
        let target = checked.map_err(|error| self.refused(error))?;
        let (context, ticket) = login.initiate(target).await.map_err(|error| match error {
            _ if error.is_passing() => Fault::Unavailable(error.to_string()),
            _ if identity.tokens().is_empty() => self.refused(error),
            _ => self.refused(format!("HADOOP_TOKEN_FILE_LOCATION has no token for it, and {error}")),
        })?;
        let gssapi = Gssapi::new(context, security.protections.clone());
        self.prove(Box::new(gssapi), SaslMessage::initiate(method, Some(ticket))).await
    }

    /// Answers challenges until the server announces success. A mechanism fails on one challenge too many.
    async fn prove(&mut self, mut mechanism: Box<dyn Mechanism>, first: SaslMessage) -> Result<Option<Layer>, Fault> {
        let mut reply = self.exchange(first).await?;
        loop {
            let response = reply.token.map(|challenge| mechanism.respond(&challenge)).transpose();
            let response = response.map_err(|error| self.refused(error))?;
            reply = match SaslState::try_from(reply.state) {
                Ok(SaslState::Success) => return Layer::after(mechanism).map_err(|error| self.refused(error)),
                Ok(SaslState::Challenge) if response.is_some() => {
                    self.exchange(SaslMessage::new(SaslState::Response, response)).await?
                }
                _ => return Err(self.refused(SaslError::Broken("an unexpected message".into()))),
            };
        }
    }

    async fn send(&mut self, message: SaslMessage) -> Result<(), Fault> {
        append_sasl_frame(&mut self.unsent, &message);
        let bytes = std::mem::take(&mut self.unsent);
        self.socket.write_all(&bytes).await.map_err(|error| Fault::Unavailable(error.to_string()))
    }

    async fn exchange(&mut self, message: SaslMessage) -> Result<SaslMessage, Fault> {
        self.send(message).await?;
        let Reply { header, body } = self.receive().await.map_err(|error| Fault::Unavailable(error.to_string()))?;
        if header.status != Some(STATUS_SUCCESS) {
            return Err(Fault::of_fatal_exception(header, self.address));
        }
        SaslMessage::decode_length_delimited(body).map_err(|error| self.refused(SaslError::Broken(error.to_string())))
    }

    async fn receive(&mut self) -> Result<Reply, FrameError> {
        loop {
            if let Some(reply) = self.inbox.take_reply()? {
                return Ok(reply);
            }
            self.inbox.fill(self.socket).await?;
        }
    }

    fn refused(&self, problem: impl ToString) -> Fault {
        Fault::Final(Error::Login { address: self.address.clone(), problem: problem.to_string() })
    }
}
