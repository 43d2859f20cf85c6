//! Checks an ingest's options, and turns them into its settings.

use std::collections::HashSet;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

use hadoop::Identity;
use ingest::{
    Clock, Compression, Destination, Format, Layout, Limits, Listeners, Pattern, Roll, Settings, Spool, Style,
};
use store::{Credentials, Place, Result};

use super::{Table, Value};
use crate::exit::invalid;
use crate::jobs::{self, Named};
use crate::rate::parse_rate;
use crate::side::Side;

const LEAST_DISK_LIMIT: u64 = 1 << 20;
/// Of a batch or an event.
const LARGEST_LIMIT: u64 = 1 << 30;
const LONGEST_SUFFIX: usize = 32;

impl Table {
    /// `clusters` knows the file's `[cluster]` tables, which `side` overrides.
    pub fn settings(&self, clusters: &Named, side: &Side) -> Result<Settings> {
        if [&self.avro, &self.http, &self.syslog].iter().all(|it| it.is_none()) && self.spool.is_none() {
            return Err(invalid("it has no source; give it avro, http, syslog or spool"));
        }
        let settle = read("settle", &self.settle, "2s", length_or_zero)?.unwrap_or_default();
        let (trusts_writers, shares_files) = (self.trust_writers, self.share_files);
        let spool = self.spool.clone().map(|directory| Spool { directory, settle, trusts_writers, shares_files });
        let (destinations, detach) =
            (self.destinations(clusters, side, spool.as_ref())?, self.detached(clusters, side)?);
        if let Some(both) = destinations.iter().find(|it| detach.contains(&it.url)) {
            return Err(invalid("it is both a destination and to be detached; choose one").at(&both.url));
        }
        let disk_limit = read("disk-limit", &self.disk_limit, "16GiB", |text| {
            size(text).ok().filter(|it| *it >= LEAST_DISK_LIMIT).ok_or("write a size of 1MiB or more".into())
        })?;
        let (data, is_in_memory) = (self.data.clone(), self.memory);
        Ok(Settings {
            data,
            listeners: self.listeners()?,
            spool,
            destinations,
            detach,
            layout: self.layout()?,
            disk_limit,
            is_in_memory,
        })
    }

    pub fn detached(&self, clusters: &Named, side: &Side) -> Result<Vec<String>> {
        self.detach.iter().map(|url| Ok(self.destination(url, clusters, side)?.0.url)).collect()
    }

    fn destinations(&self, clusters: &Named, side: &Side, spool: Option<&Spool>) -> Result<Vec<Destination>> {
        let (mut all, mut addresses) = (Vec::new(), HashSet::new());
        for url in &self.to {
            let (destination, top) = self.destination(url, clusters, side)?;
            if !addresses.insert(top.store.address(&top.path))
                || all.iter().any(|it: &Destination| it.url == destination.url)
            {
                return Err(top.error(store::ErrorKind::Invalid, "it is a destination twice; name it once"));
            }
            if let Some(spool) = spool.filter(|_| top.store.is_local())
                && spool.would_take_from(&top.path)?
            {
                return Err(top.error(store::ErrorKind::Invalid, "it is in the spool directory; name another"));
            }
            all.push(destination);
        }
        Ok(all)
    }

    /// Also its top, with no login, so that a KDC that is down keeps nothing from starting.
    fn destination(&self, url: &str, clusters: &Named, side: &Side) -> Result<(Destination, Place)> {
        store::refuse_secret(url)?;
        let top = Pattern::split(url).map_err(|cause| invalid(cause).at(url))?.0;
        let top =
            if top.contains(':') || top.is_empty() { top.into() } else { self.directory.join(top).into_os_string() };
        let side = clusters.side_for(url, side);
        let config = side.config()?;
        let umask = config.umask()?;
        let place = store::resolve(&top, &(config, Identity::simple("howdah")))?;
        Ok((Destination { url: place.to_string(), umask, connect: Arc::new(move || side.resolve(&top)) }, place))
    }

    fn layout(&self) -> Result<Layout> {
        let patterns = self.to.iter().map(|url| Pattern::split(url).map(|(_, pattern)| pattern).unwrap_or_default());
        let directory = match Vec::from_iter(patterns.collect::<HashSet<_>>())[..] {
            [] => return Err(invalid("it has no destination; give it one or more, as `to`")),
            [only] => only,
            _ => {
                let cause = "destinations get the same files, so their paths must be the same from the first name that has \
                             an escape; make them so";
                return Err(invalid(cause).at("to"));
            }
        };
        let round = read("round", &self.round, "1s", |text| {
            let seconds = backup::when::length(text)?.as_secs() as i64;
            let advice = "write seconds up to 60, whole minutes up to 60, or whole hours up to 24";
            Clock::can_round_to(seconds).then_some(seconds).ok_or(advice.into())
        })?;
        let clock = Clock { zone: jobs::zone(self.zone.as_ref())?, round };
        let pattern = |key, text| Pattern::parse(text, &clock).map_err(|cause| invalid(cause).at(key));
        let is_plain = |text: &String| {
            text.len() <= LONGEST_SUFFIX && text.chars().all(|it| it.is_ascii_alphanumeric() || "._-".contains(it))
        };
        if !self.suffix.iter().all(is_plain) {
            return Err(
                invalid(format!("write at most {LONGEST_SUFFIX} letters, digits, dots and dashes")).at("suffix")
            );
        }
        let roll = Roll {
            interval: read("roll-interval", &self.roll_interval, "30s", length_or_zero)?,
            size: NonZeroU64::new(read("roll-size", &self.roll_size, "128MiB", size)?),
            count: self.roll_count.and_then(NonZeroU64::new),
        };
        if roll.interval.is_none() && roll.size.is_none() && roll.count.is_none() {
            return Err(invalid("no file would ever roll; set roll-interval, roll-size or roll-count"));
        }
        Ok(Layout {
            directory: pattern("to", directory)?,
            prefix: pattern("prefix", self.prefix.as_deref().unwrap_or_default())?,
            suffix: self.suffix.clone(),
            style: self.style()?,
            roll,
            most_paths: self.max_paths.map_or(1000, |most| most.get().into()),
        })
    }

    fn style(&self) -> Result<Style> {
        let format = read("format", &self.format, "text", |text| match &*text.to_lowercase() {
            "text" => Ok(Format::Text),
            "json" | "jsonl" => Ok(Format::Json),
            "avro" => Ok(Format::Avro),
            "sequence" | "sequencefile" => Ok(Format::Sequence),
            _ => Err("write text, json, avro or sequence".into()),
        });
        let compression = read("compression", &self.compression, "none", |text| match &*text.to_lowercase() {
            "none" | "plain" => Ok(Compression::None),
            "gzip" => Ok(Compression::Gzip),
            "zstd" => Ok(Compression::Zstd),
            _ => Err("write none, gzip or zstd".into()),
        });
        Ok(Style(format?, compression?))
    }

    fn listeners(&self) -> Result<Listeners> {
        let address =
            |key, value: &Option<Value>| value.as_ref().map(|_| read(key, value, "", server::web::address)).transpose();
        let limit = |key, value, usual| {
            let advice = "write a size from 1B to 1GiB";
            read(key, value, usual, |text| {
                size(text).ok().filter(|it| (1..=LARGEST_LIMIT).contains(it)).ok_or(advice.into())
            })
        };
        let tls = match (&self.tls_certificate, &self.tls_key, &self.tls_client_ca) {
            (None, None, None) => None,
            (Some(certificate), Some(key), clients) => {
                Some(server::web::acceptor(certificate, key, clients.as_deref())?)
            }
            _ => return Err(invalid("TLS takes both tls-certificate and tls-key")),
        };
        let limits = Limits {
            event: limit("max-event", &self.max_event, "1MiB")? as usize,
            batch: limit("max-batch", &self.max_batch, "16MiB")? as usize,
            connections: self.max_connections.map_or(1000, |most| most.get().into()),
            idle: read("idle-timeout", &self.idle_timeout, "1h", backup::when::length)?,
        };
        let (avro, http, syslog) =
            (address("avro", &self.avro)?, address("http", &self.http)?, address("syslog", &self.syslog)?);
        Ok(Listeners { avro, http, syslog, tls, limits })
    }
}

fn read<T>(key: &str, value: &Option<Value>, usual: &str, parse: impl Fn(&str) -> Result<T, String>) -> Result<T> {
    let text = match value {
        Some(Value::Text(text)) => text.trim().into(),
        Some(Value::Number(number)) => number.to_string(),
        None => usual.to_owned(),
    };
    parse(&text).map_err(|cause| invalid(cause).at(format_args!("{key} {text:?}")))
}

fn is_zero(text: &str) -> bool {
    text.trim_end_matches(|it: char| it.is_alphabetic() || it == ' ') == "0"
}

/// A number alone is bytes, as in Flume.
fn size(text: &str) -> Result<u64, String> {
    let with_unit = |_| parse_rate(text).map(u64::from).map_err(|_| "write a size such as 128MiB".into());
    if is_zero(text) { Ok(0) } else { text.parse().or_else(with_unit) }
}

fn length_or_zero(text: &str) -> Result<Option<Duration>, String> {
    (!is_zero(text)).then(|| backup::when::length(text)).transpose()
}
