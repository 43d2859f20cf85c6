//! `--on yarn`. The client packs what the command needs of its host, and submits this very program. The master runs the
//! command as it was typed, with a crew of workers, and the client shows what it prints.

pub mod attach;
mod bulletin;
pub mod cabin;
mod follow;
mod logbook;
mod luggage;
mod master;
mod packing;
mod passes;
mod placement;
mod submit;
mod trip;
mod worker;

use std::ffi::OsString;
use std::io::{self, Write};

pub use luggage::Carried;
pub use placement::{On, Placement};
use store::Result;
pub use trip::{Leg, Trip};

use crate::log;
use crate::watch::watch;

/// The files in an application's staging directory. Each container gets the program and its own luggage.
const PROGRAM: &str = "howdah";
const MASTERS_LUGGAGE: &str = "master.luggage";
const WORKERS_LUGGAGE: &str = "worker.luggage";
const KEY: &str = "key";

#[derive(clap::Subcommand)]
pub enum Role {
    Master,
    Worker { name: String, host: String, port: u16 },
}

impl Role {
    /// Returns the words of the command. It must be called before any thread starts.
    pub fn unpack(&self) -> Result<Vec<OsString>> {
        let luggage = if matches!(self, Role::Master) { MASTERS_LUGGAGE } else { WORKERS_LUGGAGE };
        Ok(cabin::move_in(luggage::Luggage::unpack(luggage)?).papers.words.clone())
    }

    pub async fn play(self, command: impl Future<Output = u8>) -> Result<u8> {
        let cabin = cabin::get().ok_or_else(store::Error::interrupted)?;
        match self {
            Role::Master => master::run(cabin, command).await,
            Role::Worker { name, host, port } => worker::run(cabin, name, (&host, port)).await.map(|()| 0),
        }
    }
}

impl Trip {
    /// Shows what a run here would show, and returns its exit code.
    pub async fn go(self) -> Result<u8> {
        watch(|watch| async move { self.go_with(&watch, &mut io::stdout(), &|line| log::line(line)).await }).await?
    }

    pub async fn go_with(
        self,
        watch: &backup::Watch,
        out: &mut (dyn Write + Send),
        log: follow::Log<'_>,
    ) -> Result<u8> {
        let application = submit::run(self, &watch.interrupt).await?;
        log(&format!("howdah: running as {}; if this is cut off, `howdah attach` follows it again", application.id));
        application.follow(watch, out, log).await
    }
}
