//! The destinations that a data directory knows, each with a directory of its own: how one joins, and how one leaves.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use store::{Error, ErrorKind, Result};

use crate::data::Data;
use crate::deliver::Book;
use crate::disk::{make_directory, names_in, remove_tree, sync_directory};
use crate::log::{self, Cursor, Segments};
use crate::spool::{Amount, link_tree, measure};
use crate::status::last_end;
use crate::{Destination, slate};

/// What a destination has yet to get.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Backlog {
    pub url: String,
    pub events: u64,
    pub files: u64,
}

/// A destination's directory.
#[derive(Clone)]
pub struct Home(PathBuf);

pub struct Member {
    pub url: String,
    pub home: Home,
    pub cursor: Cursor,
    promised: Option<Cursor>,
    pub queued: Amount,
}

pub struct Roster {
    data: Arc<Data>,
    pub members: Vec<Member>,
    /// Files that are on their way into every queue.
    claimed: u64,
}

impl Home {
    pub fn events(&self) -> PathBuf {
        self.0.join("events")
    }

    pub fn files(&self) -> PathBuf {
        self.0.join("files")
    }

    pub fn queue(&self) -> PathBuf {
        self.0.join("queue")
    }

    fn name(&self, url: &str) -> io::Result<()> {
        let mut draft = fs::File::create(self.0.join("url.new"))?;
        draft.write_all(url.as_bytes()).and_then(|()| draft.sync_all())?;
        fs::rename(self.0.join("url.new"), self.0.join("url")).and_then(|()| sync_directory(&self.0))
    }

    fn read(self) -> io::Result<Member> {
        let (url, book) = (fs::read_to_string(self.0.join("url"))?, slate::read::<Book<Cursor>>(&self.events())?);
        let mut queued = Amount::default();
        for batch in names_in(&self.queue())?.iter().filter(|name| !name.starts_with('.')) {
            queued += measure(&self.queue().join(batch))?;
        }
        Ok(Member { url, home: self, cursor: book.done, promised: book.promised, queued })
    }
}

/// Drops the backlogs of destinations that are gone for good, and tells what they were. This blocks.
pub fn detach(path: &Path, urls: &[String], is_dry_run: bool) -> Result<Vec<Backlog>> {
    if !Data::is_at(path) {
        return Err(Error::new(ErrorKind::Invalid, "it is no data directory; check the path").at(path.display()));
    }
    let mut roster = Roster::read(&Data::open(path)?)?;
    let known = Vec::from_iter(roster.members.iter().map(|member| member.url.clone()));
    if let Some(url) = urls.iter().find(|url| !known.contains(url)) {
        let cause = format!("it is no destination of {}; name one of [{}]", path.display(), known.join(", "));
        return Err(Error::new(ErrorKind::Invalid, cause).at(url));
    }
    let events = if is_dry_run { last_end(path).events } else { roster.recover_log()?.1.events };
    let leaving = roster.backlogs(events, |url| urls.iter().any(|it| it == url));
    if !is_dry_run {
        roster.dismiss(&leaving)?;
    }
    Ok(leaving)
}

impl Roster {
    pub fn read(data: &Arc<Data>) -> Result<Roster> {
        let read = || {
            let (top, mut members) = (data.destinations(), Vec::new());
            for name in names_in(&top)? {
                // It was being made, or being removed.
                match name.starts_with('.') {
                    true => remove_tree(&top.join(name))?,
                    false => members.push(Home(top.join(name)).read()?),
                }
            }
            Ok(Roster { members, claimed: measure(&data.claimed())?.files, data: data.clone() })
        };
        read().map_err(|error| data.error(error))
    }

    pub fn recover_log(&self) -> Result<(Segments, log::End)> {
        let cursors =
            Vec::from_iter(self.members.iter().flat_map(|member| member.promised.iter().chain([&member.cursor])));
        log::recover(&self.data, last_end(&self.data.path), &cursors).map_err(|error| self.data.error(error))
    }

    /// Makes the members those that are wanted, in their order. Nothing changes if one with a backlog would be left out.
    pub fn adjust(&mut self, wanted: &[Destination], detached: &[String], end: log::End) -> Result<()> {
        self.follow_a_new_url(wanted, detached, end)?;
        let leaving = self.backlogs(end.events, |url| wanted.iter().all(|it| it.url != url));
        if let Some(Backlog { url, events, files }) =
            leaving.iter().find(|it| it.events + it.files > 0 && !detached.contains(&it.url))
        {
            let cause = format!(
                "refused: it is no longer named as a destination, and has yet to get {events} events and {files} files; \
                 name it again, or if it is gone for good run `howdah ingest --data {} --detach {url}`",
                self.data.path.display()
            );
            return Err(Error::new(ErrorKind::Refused, cause).at(url));
        }
        for destination in wanted {
            if self.members.iter().all(|member| member.url != destination.url) {
                self.members.push(self.admit(destination, end).map_err(|error| self.data.error(error))?);
            }
        }
        self.dismiss(&leaving)?;
        for Backlog { url, events, files } in &leaving {
            tracing::warn!(
                "{url} is no longer a destination; {events} events and {files} files were still to go there"
            );
        }
        self.members.sort_by_key(|member| wanted.iter().position(|it| it.url == member.url));
        Ok(())
    }

    /// A destination that is named in a new way must not be taken for a new one, which would get the backlog of another.
    fn follow_a_new_url(&mut self, wanted: &[Destination], detached: &[String], end: log::End) -> Result<()> {
        let is_left_out = |url: &String| !detached.contains(url) && wanted.iter().all(|it| it.url != *url);
        let is_new = |new: &&Destination| self.members.iter().all(|member| member.url != new.url);
        let new = Vec::from_iter(wanted.iter().filter(is_new));
        let has_backlog = self.backlogs(end.events, |_| true).iter().any(|it| it.events + it.files > 0);
        match (&mut Vec::from_iter(self.members.iter_mut().filter(|member| is_left_out(&member.url)))[..], &new[..]) {
            ([old], [new]) => {
                old.home.name(&new.url).map_err(|error| self.data.error(error))?;
                tracing::warn!("{} takes the place of {}, and goes on where that was", new.url, old.url);
                old.url.clone_from(&new.url);
                Ok(())
            }
            ([old, ..], [_, ..]) if has_backlog => {
                let cause =
                    "refused: it cannot be told which new destination takes its place; change one at each start";
                Err(Error::new(ErrorKind::Refused, cause).at(&old.url))
            }
            _ => Ok(()),
        }
    }

    fn backlogs(&self, events: u64, is_chosen: impl Fn(&str) -> bool) -> Vec<Backlog> {
        let chosen = self.members.iter().filter(|member| is_chosen(&member.url));
        let backlog = |Member { url, cursor, queued, .. }: &Member| Backlog {
            url: url.clone(),
            events: events.saturating_sub(cursor.settled()),
            files: queued.files + self.claimed,
        };
        chosen.map(backlog).collect()
    }

    /// It gets all that the slowest of the others has yet to get.
    fn admit(&self, destination: &Destination, end: log::End) -> io::Result<Member> {
        let (top, name) = (self.data.destinations(), format!("{:016x}", fastrand::u64(..)));
        let draft = Home(top.join(format!(".{name}")));
        make_directory(&draft.queue())?;
        draft.name(&destination.url)?;
        let slowest = self.members.iter().map(|member| &member.cursor).min_by_key(|cursor| cursor.position());
        slate::write(&draft.events(), &Book::new(slowest.map_or(Cursor::at(end), Cursor::without_losses)))?;
        let mut delivered = String::new();
        if let Some(Member { home, .. }) = self.members.iter().max_by_key(|member| member.queued.files) {
            link_tree(&home.queue(), &draft.queue(), destination.directory_mode())?;
            delivered = slate::read::<Book<String>>(&home.files())?.done;
        }
        slate::write(&draft.files(), &Book::new(delivered))?;
        sync_directory(&draft.0)?;
        fs::rename(&draft.0, top.join(&name))?;
        sync_directory(&top)?;
        Home(top.join(name)).read()
    }

    fn dismiss(&mut self, leaving: &[Backlog]) -> Result<()> {
        let top = self.data.destinations();
        for member in self.members.extract_if(.., |member| leaving.iter().any(|it| it.url == member.url)) {
            let hidden = top.join(".leaving");
            let removed = fs::rename(&member.home.0, &hidden).and_then(|()| sync_directory(&top));
            removed.and_then(|()| remove_tree(&hidden)).map_err(|error| self.data.error(error))?;
        }
        Ok(())
    }
}
