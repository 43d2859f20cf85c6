//! Why a KMS gave no key.

use reqwest::StatusCode;
use serde_json::Value;

use crate::http;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot reach the KMS {provider} ({causes}); check that it is running")]
    Unreachable { provider: String, causes: String },

    #[error("cannot log in to the KMS {provider}: {problem}")]
    Login { provider: String, problem: String },

    #[error("the KMS {provider} refuses to decrypt with {key_version}: {said}; ask for DECRYPT_EEK in its ACLs")]
    Denied { provider: String, key_version: String, said: String },

    #[error("the KMS {provider} cannot decrypt with {key_version}: {said}; check that it holds that key version")]
    Failed { provider: String, key_version: String, said: String },

    #[error("files under {key_version} have a cipher other than AES-CTR; copy them raw, under /.reserved/raw")]
    Unsupported { key_version: String },
}

impl Error {
    pub(super) fn of_transport(provider: &str, error: http::Error) -> Error {
        let provider = provider.to_owned();
        match error {
            http::Error::Unreachable(causes) => Error::Unreachable { provider, causes },
            http::Error::Kerberos(error) if error.is_passing() => {
                Error::Unreachable { provider, causes: error.to_string() }
            }
            other => Error::Login { provider, problem: other.to_string() },
        }
    }

    pub(super) fn of_reply(provider: &str, key_version: &str, status: StatusCode, body: &[u8]) -> Error {
        let (provider, key_version) = (provider.to_owned(), key_version.to_owned());
        let reply: Value = serde_json::from_slice(body).unwrap_or_default();
        let said = reply["RemoteException"]["message"].as_str().map(str::to_owned);
        let is_about_login = said.as_ref().is_none_or(|said| said.contains("token") || said.contains("impersonate"));
        let said = said.unwrap_or_else(|| status.to_string());
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN if is_about_login => {
                let problem = format!(
                    "{said}; check that it authenticates as the cluster does, that the clocks agree, and any \
                     delegation token or proxy user"
                );
                Error::Login { provider, problem }
            }
            StatusCode::FORBIDDEN => Error::Denied { provider, key_version, said },
            StatusCode::BAD_GATEWAY | StatusCode::SERVICE_UNAVAILABLE | StatusCode::GATEWAY_TIMEOUT => {
                Error::Unreachable { provider, causes: said }
            }
            _ => Error::Failed { provider, key_version, said },
        }
    }
}
