//! Delegation tokens: the client fetches them, the ResourceManager renews them, and a master with a keytab replaces them.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::time::Duration;

use hadoop::{Config, Identity, Proof, Token};
use store::{Credentials, Path, Result};

use super::cabin::Cabin;
use super::luggage::Carried;
use crate::exit::system;

const LONGEST_BETWEEN_REPLACEMENTS: Duration = Duration::from_hours(1);
const LIFETIMES: [&str; 4] = [
    "dfs.namenode.delegation.token.max-lifetime",
    "dfs.namenode.delegation.token.renew-interval",
    "hadoop.kms.authentication.delegation-token.max-lifetime.sec",
    "hadoop.kms.authentication.delegation-token.renew-interval.sec",
];

/// The tokens of each user at each file system. A ResourceManager takes one for a service, so two sides must share it.
#[derive(Default)]
pub struct Passes {
    tokens: HashMap<(String, String), Vec<Token>>,
    pub has_unrenewable: bool,
}

/// A file of tokens for each side that has new ones.
pub type Notice = [Option<Vec<u8>>; 2];

/// By their addresses.
pub fn stores<'a>(urls: impl Iterator<Item = &'a String>, side: &dyn Credentials) -> Result<BTreeMap<String, String>> {
    urls.map(|url| Ok((store::resolve(url.as_ref(), side)?.store.address(&Path::default()), url.clone()))).collect()
}

impl Passes {
    pub async fn fetch(
        &mut self,
        stores: &BTreeMap<String, String>,
        login: &(Config, Identity),
        renewer: &str,
    ) -> Result<Vec<Token>> {
        // With a token, nobody is given another.
        if matches!(login.1.proof(), Ok(Proof::TheirWord | Proof::Tokens)) {
            return Ok(login.1.given_tokens());
        }
        let mut all = Vec::new();
        for (address, url) in stores {
            let key = (login.1.user().to_owned(), address.clone());
            if !self.tokens.contains_key(&key) {
                let store = store::resolve(url.as_ref(), login)?.store;
                let tokens = match store.delegation_tokens(renewer).await {
                    // Its rules have no name for the ResourceManager's realm. YARN leaves a token alone that has no renewer.
                    Err(error) if error.cause.contains("NoMatchingRule") => {
                        self.has_unrenewable = true;
                        store.delegation_tokens("").await?
                    }
                    tokens => tokens?,
                };
                self.tokens.insert(key.clone(), tokens);
            }
            all.extend(self.tokens[&key].iter().cloned());
        }
        Ok(all)
    }
}

/// Nobody renews the new ones, so they are replaced well within their first term.
pub async fn keep_fresh(cabin: &Cabin, is_a_successor: bool) -> Result<Infallible> {
    let (configs, mut pause) = ([cabin.sides()[0].config()?, cabin.sides()[1].config()?], LONGEST_BETWEEN_REPLACEMENTS);
    for (config, key) in configs.iter().flat_map(|config| LIFETIMES.map(|key| (config, key))) {
        let unit = Duration::from_millis(if key.ends_with(".sec") { 1000 } else { 1 });
        pause =
            pause.min(config.duration(key, unit)?.filter(|it| !it.is_zero()).map_or(pause, |lifetime| lifetime / 3));
    }
    let (renewer, mut notice) = (yarn::renewer(&configs[cabin.papers.host_side])?, Notice::default());
    tokio::time::sleep(if is_a_successor { Duration::ZERO } else { pause }).await;
    loop {
        for ((carried, config), newest) in cabin.papers.sides.iter().zip(&configs).zip(&mut notice) {
            match replace(carried, config.clone(), &renewer).await {
                Ok(tokens) => *newest = tokens,
                Err(error) => tracing::warn!("the delegation tokens could not be replaced this time: {error}"),
            }
        }
        cabin.crew.post(&crew::encode(&notice));
        tokio::time::sleep(pause).await;
    }
}

async fn replace(carried: &Carried, mut config: Config, renewer: &str) -> Result<Option<Vec<u8>>> {
    if !Identity::keep_only_the_keytab(&mut config)? {
        return Ok(None);
    }
    let login = tokio::task::block_in_place(|| Identity::from_env(&config).map(|identity| (config, identity)))?;
    // A key server that did not answer this time keeps its old token.
    let old = hadoop::small_file::read(carried.token_file()).and_then(|file| Token::read_all(&file)).map_err(system)?;
    let tokens = Token::write_all(&[old, Passes::default().fetch(&carried.stores, &login, renewer).await?].concat());
    carried.replace_tokens(&tokens).map(|()| Some(tokens)).map_err(system)
}
