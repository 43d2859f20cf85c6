//! Two round trips: a challenge, then the proofs of both ends, with the keys for AES if there is to be privacy.

use std::io::ErrorKind;

use prost::Message;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

use super::reader::{Decrypting, Unwrapping};
use super::writer::{Seal, Sealing};
use super::{Error, ReadHalf, WriteHalf};
use crate::sasl::{Digest, Layer, Mechanism};
use crate::{AesCtr, SaslError};

const MAGIC: [u8; 4] = [0xde, 0xad, 0xbe, 0xef];
const SUCCESS: i32 = 0;
const UNKNOWN_KEY: i32 = 1;
/// Three bytes of length allow for 2 MiB, far more than any step has.
const LONGEST_LENGTH: usize = 3;

#[derive(Message)]
#[prost(skip_debug)]
struct Step {
    #[prost(int32, required, tag = 1)]
    status: i32,
    #[prost(bytes, optional, tag = 2)]
    payload: Option<Vec<u8>>,
    #[prost(string, tag = 3)]
    message: String,
    #[prost(message, repeated, tag = 4)]
    ciphers: Vec<Cipher>,
    #[prost(bool, tag = 6)]
    is_token_error: bool,
}

/// "In" and "out" are as the DataNode sees them.
#[derive(Message)]
#[prost(skip_debug)]
struct Cipher {
    #[prost(int32, required, tag = 1)]
    suite: i32,
    #[prost(bytes, tag = 2)]
    in_key: Vec<u8>,
    #[prost(bytes, tag = 3)]
    in_iv: Vec<u8>,
    #[prost(bytes, tag = 4)]
    out_key: Vec<u8>,
    #[prost(bytes, tag = 5)]
    out_iv: Vec<u8>,
}

pub(super) async fn shake(
    mut digest: Digest,
    mut reader: OwnedReadHalf,
    mut writer: OwnedWriteHalf,
) -> Result<(ReadHalf, WriteHalf), Error> {
    // Nothing is lost with this buffer: a DataNode sends no more until it is given an operation.
    let mut steps = BufReader::with_capacity(1024, &mut reader);
    writer.write_all(&[&MAGIC[..], &encode(Vec::new(), false)].concat()).await?;
    let challenge = receive(&mut steps).await?;
    let response = digest.respond(challenge.payload())?;
    let offers_aes = digest.is_private();
    writer.write_all(&encode(response, offers_aes)).await?;
    let proof = receive(&mut steps).await?;
    digest.respond(proof.payload())?;

    Ok(match (Layer::after(Box::new(digest))?, proof.ciphers.first()) {
        (None, _) => (Box::new(reader), Box::new(writer)),
        (Some(layer), Some(cipher)) if offers_aes => {
            let sending = keyed(&layer, cipher.suite, &cipher.in_key, &cipher.in_iv)?;
            let receiving = keyed(&layer, cipher.suite, &cipher.out_key, &cipher.out_iv)?;
            let seal = Seal::Encrypt { cipher: sending, offset: 0 };
            (Box::new(Decrypting::new(reader, receiving)), Box::new(Sealing::new(writer, seal)))
        }
        (Some(layer), _) => {
            (Box::new(Unwrapping::new(reader, layer.clone())), Box::new(Sealing::new(writer, Seal::Wrap(layer))))
        }
    })
}

/// AES is offered whatever this host's configuration says: the alternative is 3DES, and the DataNode may decline.
fn encode(payload: Vec<u8>, offers_aes: bool) -> Vec<u8> {
    let ciphers = Vec::from_iter(offers_aes.then(|| Cipher { suite: AesCtr::SUITE, ..Cipher::default() }));
    Step { status: SUCCESS, payload: Some(payload), ciphers, ..Step::default() }.encode_length_delimited_to_vec()
}

async fn receive(steps: &mut BufReader<&mut OwnedReadHalf>) -> Result<Step, Error> {
    let step = match read_step(steps).await {
        Err(error) if matches!(error.kind(), ErrorKind::InvalidData) => return Err(Error::NotSasl),
        other => other?,
    };
    match step.status {
        SUCCESS if step.payload.is_some() => Ok(step),
        SUCCESS => Err(Error::NotSasl),
        UNKNOWN_KEY => Err(Error::ExpiredKey(step.message)),
        // Before Hadoop 3.3 there is no flag, only the words of Java's SASL server.
        _ if step.is_token_error || step.message.contains("acquiring password") => {
            Err(Error::ExpiredToken(step.message))
        }
        _ => Err(Error::Refused(step.message)),
    }
}

async fn read_step(steps: &mut BufReader<&mut OwnedReadHalf>) -> std::io::Result<Step> {
    let mut length = vec![steps.read_u8().await?];
    while length.len() < LONGEST_LENGTH && length.last().is_some_and(|byte| byte & 0x80 != 0) {
        length.push(steps.read_u8().await?);
    }
    let mut step = vec![0; prost::decode_length_delimiter(&length[..])?];
    steps.read_exact(&mut step).await?;
    Ok(Step::decode(&step[..])?)
}

fn keyed(layer: &Layer, suite: i32, wrapped_key: &[u8], iv: &[u8]) -> Result<AesCtr, SaslError> {
    let cipher = AesCtr::new(&layer.unwrap(wrapped_key)?, iv).filter(|_| suite == AesCtr::SUITE);
    cipher.ok_or_else(|| SaslError::Broken("the DataNode chose a cipher that was not offered".into()))
}
