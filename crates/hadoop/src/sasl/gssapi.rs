//! Kerberos as a SASL mechanism (RFC 4752).

use super::{Mechanism, Protection, Protections, SaslError, broken};
use crate::kerberos::Context;

/// Three bytes, as large as they go: Hadoop wraps each reply whole, whatever its size.
const LARGEST_TO_RECEIVE: [u8; 3] = [0xff; 3];

pub(crate) struct Gssapi {
    context: Context,
    accepted: Protections,
    awaiting: Awaiting,
}

#[derive(Clone, Copy, PartialEq)]
enum Awaiting {
    ServersProof,
    Offer,
    Choice,
    Nothing(Protection),
}

impl Gssapi {
    /// `context` has made its first message, which the caller sends.
    pub(crate) fn new(context: Context, accepted: Protections) -> Gssapi {
        Gssapi { context, accepted, awaiting: Awaiting::ServersProof }
    }

    /// The server's side, once the client's ticket has been accepted. Also returns the offer to send.
    pub(crate) fn offer(context: Context, accepted: Protections) -> Result<(Gssapi, Vec<u8>), SaslError> {
        let levels = accepted.all().iter().fold(0, |levels, level| levels | bit(*level));
        let mut gssapi = Gssapi { context, accepted, awaiting: Awaiting::Choice };
        // Java's own size, since its client makes a buffer of it.
        let offer = gssapi.wrap(&[levels, 1, 0, 0])?;
        Ok((gssapi, offer))
    }

    fn is_private(&self) -> bool {
        self.awaiting == Awaiting::Nothing(Protection::Privacy)
    }
}

fn bit(protection: Protection) -> u8 {
    1 << protection as u8
}

impl Mechanism for Gssapi {
    fn respond(&mut self, challenge: &[u8]) -> Result<Vec<u8>, SaslError> {
        match self.awaiting {
            Awaiting::ServersProof => {
                self.context.establish(challenge).map_err(broken)?;
                self.awaiting = Awaiting::Offer;
                Ok(Vec::new())
            }
            Awaiting::Offer => {
                let [offered, _, _, _] = self.unwrap(challenge)?[..] else { return Err(broken("a malformed offer")) };
                let chosen = self.accepted.choose(|protection| offered & bit(protection) != 0)?;
                let size = if chosen == Protection::Authentication { [0; 3] } else { LARGEST_TO_RECEIVE };
                let response = self.wrap(&[&[bit(chosen)], &size[..]].concat())?;
                self.awaiting = Awaiting::Nothing(chosen);
                Ok(response)
            }
            // A name may follow the size. It is never used: the ticket says who the client is.
            Awaiting::Choice => {
                let [chosen, _, _, _, ..] = self.unwrap(challenge)?[..] else {
                    return Err(broken("a malformed choice"));
                };
                self.awaiting = Awaiting::Nothing(self.accepted.choose(|protection| chosen == bit(protection))?);
                Ok(Vec::new())
            }
            Awaiting::Nothing(_) => Err(broken("a challenge after the last")),
        }
    }

    fn protection(&self) -> Option<Protection> {
        if let Awaiting::Nothing(agreed) = self.awaiting { Some(agreed) } else { None }
    }

    fn wrap(&mut self, message: &[u8]) -> Result<Vec<u8>, SaslError> {
        self.context.wrap(message, self.is_private()).map_err(broken)
    }

    fn unwrap(&mut self, wrapped: &[u8]) -> Result<Vec<u8>, SaslError> {
        self.context.unwrap(wrapped, self.is_private()).map_err(broken)
    }
}
