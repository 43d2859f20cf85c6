//! Where the keys for S3 come from: S3A's list of providers, or else Hadoop's configuration and then AWS's own chain.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use aws_config::ecs::EcsCredentialsProvider;
use aws_config::environment::EnvironmentVariableCredentialsProvider;
use aws_config::imds::credentials::ImdsCredentialsProvider;
use aws_config::meta::credentials::CredentialsProviderChain;
use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::web_identity_token::WebIdentityTokenCredentialsProvider;
use aws_config::{Region, SdkConfig};
use aws_credential_types::Credentials;
use aws_credential_types::credential_fn::provide_credentials_fn;
use aws_credential_types::provider::error::CredentialsError;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use object_store::aws::AwsCredential;
use tokio::sync::Mutex;

use super::settings::Settings;
use crate::objects::with_scheme;
use crate::{Error, ErrorKind, Result};

const RENEWED_EARLY_BY: Duration = Duration::from_secs(300);
const LEAST_TIME_BETWEEN_RENEWALS: Duration = Duration::from_secs(10);
const ASSUMED_ROLE: &str = "AssumedRoleCredentialProvider";
const ANONYMOUS: [&str; 2] = ["AnonymousAWSCredentialsProvider", "AnonymousCredentialsProvider"];

pub(super) struct Sources {
    /// The names of Java classes, without their packages.
    classes: Vec<String>,
    configured: Option<Credentials>,
    role: Option<Role>,
    keystore: Option<String>,
}

struct Role {
    arn: String,
    session_name: String,
    external_id: Option<String>,
    sts_endpoint: Option<String>,
    sts_region: Option<String>,
    classes: Vec<String>,
}

pub(super) struct Keys {
    provider: SharedCredentialsProvider,
    may_be_anonymous: bool,
    keystore: Option<String>,
    cached: Mutex<Option<Cached>>,
}

struct Cached {
    keys: Result<Option<Arc<AwsCredential>>>,
    expiry: Option<SystemTime>,
    renewal: Option<SystemTime>,
}

fn classes(settings: &Settings, name: &str) -> Result<Vec<String>> {
    let listed = settings.config.list(&settings.key(&[name])?)?;
    let listed: Vec<_> = listed.iter().filter_map(|class| class.rsplit('.').next()).map(str::to_owned).collect();
    let default = || ["TemporaryAWSCredentialsProvider", "DefaultCredentialsProvider"].map(str::to_owned).into();
    Ok(if listed.is_empty() { default() } else { listed })
}

impl Sources {
    pub fn new(settings: &Settings) -> Result<Sources> {
        let invalid = |cause| Error::new(ErrorKind::Invalid, cause);
        let configured = match (settings.get("access.key")?, settings.get("secret.key")?) {
            (Some(id), Some(secret)) => {
                Some(Credentials::new(id, secret, settings.get("session.token")?, None, "Hadoop"))
            }
            (None, None) => None,
            _ => return Err(invalid("only one of fs.s3a.access.key and fs.s3a.secret.key is set; set both")),
        };
        let listed = classes(settings, "aws.credentials.provider")?;
        let role = || {
            Ok::<_, Error>(Role {
                arn: settings.get("assumed.role.arn")?.ok_or_else(|| invalid("set fs.s3a.assumed.role.arn"))?,
                session_name: settings.get("assumed.role.session.name")?.unwrap_or("howdah".into()),
                external_id: settings.get("assumed.role.external.id")?,
                sts_endpoint: settings.get("assumed.role.sts.endpoint")?,
                sts_region: settings.get("assumed.role.sts.endpoint.region")?,
                classes: classes(settings, "assumed.role.credentials.provider")?,
            })
        };
        let role = listed.iter().any(|class| class == ASSUMED_ROLE).then(role).transpose()?;
        Ok(Sources { classes: listed, configured, role, keystore: settings.keystore()? })
    }

    pub async fn keys(&self, aws: &SdkConfig, providers: &ProviderConfig) -> Keys {
        let role = match &self.role {
            Some(role) => Some(role.provider(self.chain(&role.classes, None, aws, providers), aws).await),
            None => None,
        };
        Keys {
            provider: self.chain(&self.classes, role, aws, providers),
            may_be_anonymous: self.classes.iter().any(|class| ANONYMOUS.contains(&&**class)),
            keystore: self.keystore.clone(),
            cached: Mutex::default(),
        }
    }

    fn chain(
        &self,
        classes: &[String],
        role: Option<SharedCredentialsProvider>,
        aws: &SdkConfig,
        providers: &ProviderConfig,
    ) -> SharedCredentialsProvider {
        let none = provide_credentials_fn(|| async { Err(CredentialsError::not_loaded_no_source()) });
        let mut chain = CredentialsProviderChain::first_try("none", none);
        for class in classes.iter().take_while(|class| !ANONYMOUS.contains(&class.as_str())) {
            let container = || shared(EcsCredentialsProvider::builder().configure(providers).build());
            let instance = || shared(ImdsCredentialsProvider::builder().configure(providers).build());
            let links = match class.as_str() {
                "SimpleAWSCredentialsProvider" | "TemporaryAWSCredentialsProvider" => {
                    self.configured.clone().map(shared).into_iter().collect()
                }
                "EnvironmentVariableCredentialsProvider" => vec![shared(EnvironmentVariableCredentialsProvider::new())],
                "ProfileCredentialsProvider" | "ProfileAWSCredentialsProvider" => {
                    vec![shared(ProfileFileCredentialsProvider::builder().configure(providers).build())]
                }
                "WebIdentityTokenCredentialsProvider" | "WebIdentityTokenFileCredentialsProvider" => {
                    vec![shared(WebIdentityTokenCredentialsProvider::builder().configure(providers).build())]
                }
                "ContainerCredentialsProvider" => vec![container()],
                "InstanceProfileCredentialsProvider" => vec![instance()],
                "IAMInstanceCredentialsProvider" | "EC2ContainerCredentialsProviderWrapper" => {
                    vec![container(), instance()]
                }
                "DefaultCredentialsProvider" | "DefaultAWSCredentialsProviderChain" => {
                    aws.credentials_provider().into_iter().collect()
                }
                ASSUMED_ROLE if role.is_some() => role.clone().into_iter().collect(),
                _ => vec![unknown(class)],
            };
            chain = links.into_iter().fold(chain, |chain, link| chain.or_else(class.clone(), link));
        }
        shared(chain)
    }
}

fn shared(provider: impl ProvideCredentials + 'static) -> SharedCredentialsProvider {
    SharedCredentialsProvider::new(provider)
}

/// It ends the chain, since going on to the next provider would act as someone else than S3A does.
fn unknown(class: &str) -> SharedCredentialsProvider {
    let cause = format!("howdah cannot run {class}, which fs.s3a.aws.credentials.provider names");
    shared(provide_credentials_fn(move || {
        std::future::ready(Err(CredentialsError::invalid_configuration(cause.clone())))
    }))
}

impl Role {
    async fn provider(&self, caller: SharedCredentialsProvider, aws: &SdkConfig) -> SharedCredentialsProvider {
        let mut sts = aws.to_builder();
        if let Some(endpoint) = &self.sts_endpoint {
            sts = sts.endpoint_url(with_scheme(endpoint, "https"));
        }
        if let Some(region) = &self.sts_region {
            sts = sts.region(Region::new(region.clone()));
        }
        let role = AssumeRoleProvider::builder(&self.arn).session_name(&self.session_name).configure(&sts.build());
        let role = self.external_id.iter().fold(role, |role, id| role.external_id(id));
        shared(role.build_from_provider(caller).await)
    }
}

impl Keys {
    /// Nothing for anonymous access.
    pub async fn current(&self) -> Result<Option<Arc<AwsCredential>>> {
        let (mut cached, now) = (self.cached.lock().await, SystemTime::now());
        if let Some(fresh) = cached.as_ref().filter(|it| it.renewal.is_none_or(|renewal| now < renewal)) {
            return fresh.keys.clone();
        }
        let soonest = || SystemTime::now() + LEAST_TIME_BETWEEN_RENEWALS;
        let renewed = match (self.provider.provide_credentials().await, cached.take()) {
            (Ok(new), _) => {
                let (key_id, secret_key) = (new.access_key_id().into(), new.secret_access_key().into());
                let keys = AwsCredential { key_id, secret_key, token: new.session_token().map(str::to_owned) };
                let renewal = new.expiry().map(|expiry| (expiry - RENEWED_EARLY_BY).max(soonest()));
                Cached { keys: Ok(Some(Arc::new(keys))), expiry: new.expiry(), renewal }
            }
            (Err(_), Some(old)) if old.expiry.is_some_and(|expiry| now < expiry) => {
                Cached { renewal: Some(soonest()), ..old }
            }
            (Err(CredentialsError::CredentialsNotLoaded(_)), _) if self.may_be_anonymous => {
                Cached { keys: Ok(None), expiry: None, renewal: None }
            }
            (Err(error), _) => Cached { keys: Err(self.explain(&error)), expiry: None, renewal: Some(soonest()) },
        };
        cached.insert(renewed).keys.clone()
    }

    fn explain(&self, error: &CredentialsError) -> Error {
        let causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
        let cause = match error {
            CredentialsError::CredentialsNotLoaded(_) => "none were found".into(),
            _ => causes.last().map(ToString::to_string).unwrap_or_default(),
        };
        let keystore = self.keystore.as_ref().map(|key| format!(" (howdah cannot read the keystore of {key})"));
        let advice =
            "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE, or fs.s3a.access.key and .secret.key";
        Error::new(ErrorKind::Unreachable, format!("no credentials: {cause}{}; {advice}", keystore.unwrap_or_default()))
    }
}
