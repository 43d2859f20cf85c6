//! Finds the path that an event's file begins with, and bounds how many paths headers can make.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use crate::event::Event;
use crate::{Layout, Pattern, avro};

/// What stands for each header of an event that would make one path too many.
const OVERFLOW: &[u8] = b"overflow";
const HOUR: i64 = 3_600_000;
const USUAL_PREFIX: &str = "events";

pub struct Router {
    directory: Pattern,
    prefix: Pattern,
    headers: Vec<String>,
    grain: i64,
    seen_values: Seen,
    /// The paths of events whose times are far from now.
    seen_strays: Seen,
    /// Events mostly come in runs that share a path.
    last: Option<(Key, Route)>,
    values: Vec<u8>,
}

/// Up to so many different things in an hour.
struct Seen {
    most: usize,
    /// By a thing's hash, when it last came.
    times: HashMap<u64, i64>,
    swept: i64,
}

struct Key {
    span: i64,
    arrived: i64,
    values: Vec<u8>,
}

#[derive(Clone)]
pub struct Route {
    pub stem: Arc<str>,
    pub is_diverted: bool,
}

impl Router {
    pub fn new(Layout { directory, prefix, most_paths, .. }: &Layout) -> Router {
        Router {
            headers: directory.headers().chain(prefix.headers()).cloned().collect(),
            grain: directory.grain().min(prefix.grain()),
            directory: directory.clone(),
            prefix: prefix.clone(),
            seen_values: Seen::new(*most_paths),
            seen_strays: Seen::new(*most_paths),
            last: None,
            values: Vec::new(),
        }
    }

    pub fn route(&mut self, event: &Event, arrived: i64) -> Route {
        let time = event.time(arrived);
        self.values.clear();
        self.headers.iter().for_each(|name| avro::put_bytes(&mut self.values, event.header(name)));
        if let Some((key, route)) = &self.last
            && (key.span, key.arrived, &key.values) == (time / self.grain, arrived, &self.values)
        {
            return route.clone();
        }
        let is_diverted = !self.seen_values.admits(&self.values, arrived);
        let stem = self.stem(time, |name| if is_diverted { OVERFLOW } else { event.header(name) });
        let is_stray = self.grain < i64::MAX && (time - arrived).abs() > HOUR;
        let route = match is_stray && !self.seen_strays.admits(stem.as_bytes(), arrived) {
            true => self.overflow(arrived),
            false => Route { stem, is_diverted },
        };
        let key = Key { span: time / self.grain, arrived, values: self.values.clone() };
        self.last.insert((key, route)).1.clone()
    }

    /// For an event of which nothing may choose the path.
    pub fn overflow(&self, arrived: i64) -> Route {
        Route { stem: self.stem(arrived, |_| OVERFLOW), is_diverted: true }
    }

    fn stem<'a>(&self, time: i64, header: impl Fn(&str) -> &'a [u8]) -> Arc<str> {
        let (directory, prefix) = (self.directory.render(time, &header), self.prefix.render(time, &header));
        let prefix = if prefix.is_empty() { USUAL_PREFIX } else { &prefix };
        if directory.is_empty() { prefix.into() } else { format!("{directory}/{prefix}").into() }
    }
}

impl Seen {
    fn new(most: usize) -> Seen {
        Seen { most, times: HashMap::new(), swept: 0 }
    }

    fn admits(&mut self, thing: &[u8], now: i64) -> bool {
        let hash = self.times.hasher().hash_one(thing);
        if self.times.len() >= self.most && now.abs_diff(self.swept) >= 1000 {
            self.times.retain(|_, came| now - *came < HOUR);
            self.swept = now;
        }
        let has_room = self.times.len() < self.most || self.times.contains_key(&hash);
        self.times.extend(has_room.then_some((hash, now)));
        has_room
    }
}
