//! From a new connection to who is on it, and whether they may use the protocol that they name.

use std::io::{Read, Write};
use std::net::IpAddr;
use std::path::Path;

use prost::Message;

use super::Offer;
use super::wire::{Allowance, Ending, Wire};
use crate::access::{Account, Policy};
use crate::rpc::messages::{CONTEXT_CALL_ID, ConnectionContext, SaslMessage, SaslMethod, SaslState, UserInformation};
use crate::sasl::{Gssapi, Layer, Mechanism, Protections};
use crate::{Config, ConfigError, kerberos, principal_on};

pub struct Gate {
    account: Account,
    protections: Protections,
    protocols: Vec<Guarded>,
    allowance: Allowance,
}

struct Guarded {
    protocol: &'static str,
    policy: Option<Policy>,
    client_principal: Option<String>,
}

impl Gate {
    pub fn new(offers: &[Offer], account: &Account, config: &Config) -> Result<Gate, ConfigError> {
        let guarded = |offer: &Offer| {
            let client_principal = offer.client_principal_key.map_or(Ok(None), |key| config.get(key))?;
            Ok(Guarded {
                protocol: offer.service.protocol,
                policy: Policy::read(offer.acl_key, config)?,
                client_principal,
            })
        };
        Ok(Gate {
            account: account.clone(),
            protections: Protections::new("hadoop.rpc.protection", config)?,
            protocols: offers.iter().map(guarded).collect::<Result<_, ConfigError>>()?,
            allowance: Allowance::new(config.parse("ipc.maximum.data.length")?.unwrap_or(128 << 20)),
        })
    }

    /// The protocol, and the caller's short name.
    pub(super) fn admit(
        &self,
        wire: &mut Wire<impl Read + Write>,
        preamble: [u8; 7],
        host: IpAddr,
    ) -> Result<(&'static str, String), Ending> {
        let [b'h', b'r', b'p', b'c', 9, _service_class, uses_sasl] = preamble else {
            return Err(Ending::malformed("this is not version 9 of Hadoop's RPC"));
        };
        let principal = match (&self.account.keys, uses_sasl) {
            (None, 0) => None,
            (None, _) => {
                // Success at once tells the client that nothing is checked here.
                wire.next_sasl_message()?;
                wire.send_sasl(&SaslMessage::new(SaslState::Success, None))?;
                None
            }
            (Some(_), 0) => {
                return Err(Ending::unauthorized("SIMPLE authentication is not enabled.  Available:[KERBEROS]"));
            }
            (Some((own, keytab)), _) => Some(self.authenticate(wire, own, keytab)?),
        };
        let (CONTEXT_CALL_ID, body) = wire.next()? else {
            return Err(Ending::malformed("a call came before its context"));
        };
        let context = ConnectionContext::decode_length_delimited(body).map_err(Ending::malformed)?;
        let unknown = || Ending::unauthorized(format_args!("Protocol {:?} is not known", context.protocol));
        let guarded = self.protocols.iter().find(|it| it.protocol == context.protocol).ok_or_else(unknown)?;
        let user =
            self.authorize(guarded, principal, context.user.unwrap_or_default(), host).map_err(Ending::unauthorized)?;
        wire.allowance = self.allowance.clone();
        Ok((guarded.protocol, user))
    }

    fn authenticate(&self, wire: &mut Wire<impl Read + Write>, own: &str, keytab: &Path) -> Result<String, Ending> {
        let mut message = wire.next_sasl_message()?;
        if message.state == SaslState::Negotiate as i32 {
            let name = own.split_once('@').map_or(own, |(name, _)| name);
            let (service, host) = name.split_once('/').unwrap_or((name, ""));
            let (protocol, server_id) = (Some(service.into()), Some(host.into()));
            let offer = SaslMethod {
                method: "KERBEROS".into(),
                mechanism: "GSSAPI".into(),
                protocol,
                server_id,
                challenge: None,
            };
            wire.send_sasl(&SaslMessage { methods: vec![offer], ..SaslMessage::new(SaslState::Negotiate, None) })?;
            message = wire.next_sasl_message()?;
        }
        let accepted = kerberos::accept(keytab, &message.token)
            .map_err(|cause| Ending::unauthorized(format_args!("GSS initiate failed: {cause}")))?;
        let mut challenge = |token| {
            wire.send_sasl(&SaslMessage::new(SaslState::Challenge, Some(token)))?;
            wire.next_sasl_message()
        };
        if !accepted.proof.is_empty() {
            challenge(accepted.proof)?;
        }
        let (mut gssapi, offer) =
            Gssapi::offer(accepted.context, self.protections.clone()).map_err(Ending::unauthorized)?;
        gssapi.respond(&challenge(offer)?.token).map_err(Ending::unauthorized)?;
        wire.send_sasl(&SaslMessage::new(SaslState::Success, None))?;
        wire.layer = Layer::after(Box::new(gssapi)).map_err(Ending::unauthorized)?;
        Ok(accepted.principal)
    }

    fn authorize(
        &self,
        guarded: &Guarded,
        principal: Option<String>,
        claimed: UserInformation,
        host: IpAddr,
    ) -> Result<String, String> {
        let UserInformation { effective_user, real_user } = claimed;
        if real_user.is_some() || principal.is_some() && effective_user.is_some() && effective_user != principal {
            return Err("nobody may impersonate another user here".into());
        }
        let Guarded { protocol, policy, client_principal } = guarded;
        let user = match principal {
            None => effective_user.unwrap_or_default(),
            Some(principal) => {
                let expected = client_principal.as_ref().map(|it| principal_on(it, &host.to_string()));
                if let Some(expected) = expected.as_ref().filter(|it| policy.is_some() && **it != principal) {
                    return Err(format!(
                        "User {principal} is not authorized for {protocol}: this service is only accessible by {expected}"
                    ));
                }
                // The cluster's own daemons are not shut out by a rule in a dialect that only Java knows.
                let user = self.account.user_of(&principal).or(expected.filter(|it| *it == principal));
                user.ok_or_else(|| format!("no rule of hadoop.security.auth_to_local applies to {principal}"))?
            }
        };
        match policy.as_ref().is_none_or(|policy| policy.admits(&user, host)) {
            true => Ok(user),
            false => Err(format!("User {user:?} at {host} is not authorized for {protocol}: denied by configured ACL")),
        }
    }
}
