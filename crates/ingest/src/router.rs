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
    most_values: usize,
    /// By a hash of the headers' values, when they last came.
    seen: HashMap<u64, i64>,
    swept: i64,
    /// Events mostly come in runs that share a path.
    last: Option<(Key, Route)>,
    values: Vec<u8>,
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
            most_values: *most_paths,
            seen: HashMap::new(),
            swept: 0,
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
        let is_diverted = !self.admits(arrived);
        let stem = self.stem(time, |name| if is_diverted { OVERFLOW } else { event.header(name) });
        let key = Key { span: time / self.grain, arrived, values: self.values.clone() };
        self.last.insert((key, Route { stem, is_diverted })).1.clone()
    }

    /// For an event of which nothing may choose the path.
    pub fn overflow(&self, arrived: i64) -> Route {
        Route { stem: self.stem(arrived, |_| OVERFLOW), is_diverted: true }
    }

    fn admits(&mut self, now: i64) -> bool {
        let hash = self.seen.hasher().hash_one(&self.values);
        if self.seen.len() >= self.most_values && now.abs_diff(self.swept) >= 1000 {
            self.seen.retain(|_, came| now - *came < HOUR);
            self.swept = now;
        }
        let has_room = self.seen.len() < self.most_values || self.seen.contains_key(&hash);
        self.seen.extend(has_room.then_some((hash, now)));
        has_room
    }

    fn stem<'a>(&self, time: i64, header: impl Fn(&str) -> &'a [u8]) -> Arc<str> {
        let (directory, prefix) = (self.directory.render(time, &header), self.prefix.render(time, &header));
        let prefix = if prefix.is_empty() { USUAL_PREFIX } else { &prefix };
        if directory.is_empty() { prefix.into() } else { format!("{directory}/{prefix}").into() }
    }
}
