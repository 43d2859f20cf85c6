//! Finds a container's account, endpoint and credentials, and signs requests with them.

use async_trait::async_trait;
use hadoop::Config;
use object_store::azure::{AzureAuthorizer, AzureConfigKey, AzureCredentialProvider, MicrosoftAzureBuilder};
use object_store::client::HttpRequest;

use crate::objects::http::Signer;
use crate::objects::request::{Request, unsendable};
use crate::objects::tokens::{self, TokenConnector, no_credentials};
use crate::objects::{unsupported, variable, with_scheme};
use crate::{Error, ErrorKind, Result};

const ADVICE: &str = "set AZURE_STORAGE_ACCOUNT_KEY, AZURE_STORAGE_SAS_TOKEN or fs.azure.account.key.HOST";
const REFUSED: [(&str, &str); 4] = [
    ("encryption.encoded.client-provided-key", "encryption with a key of yours"),
    ("encryption.context.provider.type", "encryption with keys of yours"),
    ("sas.token.provider.type", "a token provider written in Java"),
    ("account.keyprovider", "a key provider written in Java"),
];

pub(super) struct AzureSigner {
    pub container_url: String,
    account: String,
    credentials: AzureCredentialProvider,
}

/// The `fs.azure.*` settings that apply to one account.
struct Settings<'a> {
    config: &'a Config,
    account: &'a str,
    /// Such as `core.windows.net`.
    domain: &'a str,
}

impl AzureSigner {
    pub fn new(container: &str, host: &str, config: &Config, client: reqwest::Client) -> Result<AzureSigner> {
        let mut from_the_environment = with_connection_string(MicrosoftAzureBuilder::from_env());
        if from_the_environment.get_config_value(&AzureConfigKey::EncryptionKey).is_some() {
            return Err(unsupported("AZURE_STORAGE_ENCRYPTION_KEY", "encryption with a key of yours"));
        }
        let usual_account = from_the_environment.get_config_value(&AzureConfigKey::AccountName);
        let usual_account = usual_account.or_else(|| variable("AZURE_STORAGE_ACCOUNT"));
        let mut labels = host.splitn(3, '.');
        let named = labels.next().filter(|name| !name.is_empty()).map(str::to_owned);
        let account = named.or(usual_account.clone()).ok_or_else(|| {
            let cause = "write CONTAINER@ACCOUNT.dfs.core.windows.net, or set AZURE_STORAGE_ACCOUNT_NAME";
            Error::new(ErrorKind::Invalid, format!("it names no account; {cause}"))
        })?;
        if usual_account.is_some_and(|usual| usual != account) {
            from_the_environment = without_account(&from_the_environment);
        }
        let settings = Settings { config, account: &account, domain: labels.nth(1).unwrap_or("core.windows.net") };
        let endpoint = settings.get("abfs.endpoint")?.map(|it| with_scheme(&it, "https"));
        let endpoint = endpoint.or(from_the_environment.get_config_value(&AzureConfigKey::Endpoint));
        let endpoint = endpoint.unwrap_or_else(|| format!("https://{account}.blob.{}", settings.domain));
        let builder =
            settings.login()?.unwrap_or(from_the_environment).with_account(&account).with_container_name(container);
        let store =
            builder.with_retry(tokens::retries()).with_http_connector(TokenConnector::new(config, client)?).build();
        let credentials = store.map_err(|error| no_credentials(error, ADVICE))?.credentials().clone();
        Ok(AzureSigner {
            container_url: format!("{}/{container}", endpoint.trim_end_matches('/')),
            account,
            credentials,
        })
    }
}

/// Adds the variables that Azure's own tools read, and `object_store` does not.
fn with_connection_string(mut builder: MicrosoftAzureBuilder) -> MicrosoftAzureBuilder {
    let text = variable("AZURE_STORAGE_CONNECTION_STRING").unwrap_or_default();
    let key = variable("AZURE_STORAGE_KEY");
    for (name, value) in
        text.split(';').filter_map(|it| it.split_once('=')).chain(key.as_deref().map(|it| ("AccountKey", it)))
    {
        builder = match name {
            "AccountName" => builder.with_account(value),
            "AccountKey" => builder.with_access_key(value),
            "SharedAccessSignature" => builder.with_config(AzureConfigKey::SasKey, value),
            "BlobEndpoint" => builder.with_endpoint(value.into()),
            _ => builder,
        };
    }
    builder
}

/// An identity is good for any account. A key, a signature or an endpoint is for one.
fn without_account(builder: &MicrosoftAzureBuilder) -> MicrosoftAzureBuilder {
    use AzureConfigKey::*;
    let kept =
        [ClientId, ClientSecret, AuthorityId, AuthorityHost, Token, MsiEndpoint, FederatedTokenFile, UseAzureCli];
    let values =
        kept.into_iter().chain([CredentialType]).filter_map(|key| Some((key, builder.get_config_value(&key)?)));
    values.fold(MicrosoftAzureBuilder::new(), |builder, (key, value)| builder.with_config(key, value))
}

impl Settings<'_> {
    fn get(&self, name: &str) -> Result<Option<String>> {
        let Settings { config, account, domain } = self;
        let own = |service| config.get(&format!("fs.azure.{name}.{account}.{service}.{domain}"));
        Ok(own("dfs")?.or(own("blob")?).or(config.get(&format!("fs.azure.{name}"))?))
    }

    /// Nothing if Hadoop's configuration does not say how to log in.
    fn login(&self) -> Result<Option<MicrosoftAzureBuilder>> {
        for (name, what) in REFUSED {
            if self.get(name)?.is_some_and(|value| !value.ends_with(".SimpleKeyProvider")) {
                return Err(unsupported(&format!("fs.azure.{name}"), what));
            }
        }
        let builder = MicrosoftAzureBuilder::new();
        match self.get("account.auth.type")?.as_deref() {
            None | Some("SharedKey") => Ok(self.get("account.key")?.map(|key| builder.with_access_key(key))),
            Some("SAS") => Ok(Some(builder.with_config(AzureConfigKey::SasKey, self.require("sas.fixed.token")?))),
            Some("OAuth") => self.oauth(builder).map(Some),
            Some(_) => Err(unsupported("fs.azure.account.auth.type", "a way to log in")),
        }
    }

    fn oauth(&self, builder: MicrosoftAzureBuilder) -> Result<MicrosoftAzureBuilder> {
        let builder = self.get("account.oauth2.client.id")?.into_iter().fold(builder, |it, id| it.with_client_id(id));
        match self.require("account.oauth.provider.type")?.rsplit('.').next() {
            Some("MsiTokenProvider") => Ok(builder.with_credential_type("managed_identity")),
            Some("ClientCredsTokenProvider") => {
                // It reads https://HOST/TENANT/oauth2/token.
                let endpoint = self.require("account.oauth2.client.endpoint")?;
                let (host, tenant) =
                    endpoint.split("/oauth2").next().and_then(|it| it.rsplit_once('/')).unwrap_or_default();
                let builder = builder.with_client_secret(self.require("account.oauth2.client.secret")?);
                Ok(builder.with_authority_host(host).with_tenant_id(tenant).with_credential_type("client_secret"))
            }
            _ => Err(unsupported("fs.azure.account.oauth.provider.type", "a token provider written in Java")),
        }
    }

    fn require(&self, name: &str) -> Result<String> {
        let missing =
            || Error::new(ErrorKind::Invalid, format!("fs.azure.account.auth.type needs fs.azure.{name}; set it"));
        self.get(name)?.ok_or_else(missing)
    }
}

#[async_trait]
impl Signer for AzureSigner {
    async fn sign(&self, request: &Request<'_>) -> Result<HttpRequest> {
        let credential = self.credentials.get_credential().await.map_err(|error| no_credentials(error, ADVICE))?;
        let mut request = request.unsigned(&self.container_url)?;
        AzureAuthorizer::new(&credential, &self.account).try_authorize(&mut request).map_err(|_| unsendable())?;
        Ok(request)
    }
}
