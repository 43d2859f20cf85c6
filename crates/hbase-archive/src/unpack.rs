//! Reads the cells of a file on any store: one of Export's, or a tar of them, with or without gzip.
//!
//! All of this blocks, and belongs on a thread that may.

use std::io::{self, BufRead, BufReader, Read};

use bytes::{Buf, Bytes};
use flate2::bufread::MultiGzDecoder;
use futures_util::TryStreamExt;
use hbase::Cell;
use ring::digest::{Context, SHA256};
use store::{Detail, Error, ErrorKind, Pieces, Place, Result};
use tokio::runtime::Handle;

use crate::contents::Hashes;
use crate::{Contents, File, Run};

const GZIP: [u8; 2] = [0x1f, 0x8b];
/// With the version, since a tar begins with a name.
const SEQUENCE_FILE: &[u8] = b"SEQ\x06";
const BUFFER: usize = 256 << 10;
/// Where MapReduce has the files of a job that has not ended well.
pub(crate) const UNFINISHED: &str = "_temporary";
pub(crate) const IS_UNFINISHED: &str = "it has a directory _temporary, so its Export never finished";

/// A file, with what an index says of it if one does.
#[derive(Clone)]
pub(crate) struct Packed {
    pub place: Place,
    pub recorded: Option<File>,
}

struct Download<'a> {
    run: &'a Run,
    pieces: Pieces,
    piece: Bytes,
    sha256: Context,
    size: u64,
    /// The store's, which is no sign of damage.
    failure: Option<Error>,
}

impl BufRead for Download<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.piece.is_empty() {
            match Handle::current().block_on(self.run.unless_stopped(self.pieces.try_next())) {
                Ok(Some(piece)) => self.piece = piece.data().clone(),
                Ok(None) => {
                    self.pieces = Box::pin(futures_util::stream::empty());
                    break;
                }
                Err(error) => return Err(io::Error::other(self.failure.insert(error).clone())),
            }
            self.sha256.update(&self.piece);
            self.size += self.piece.len() as u64;
            self.run.progress.bytes_done.add(self.piece.len() as u64);
        }
        Ok(&self.piece)
    }

    fn consume(&mut self, count: usize) {
        self.piece.advance(count);
    }
}

impl Read for Download<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

/// The inner error is about one file, so that the others are still worth reading.
pub(crate) fn with_damage_apart<T>(outcome: Result<T>) -> Result<Result<T>> {
    match outcome {
        Err(error) if !matches!(error.kind, ErrorKind::Corrupt | ErrorKind::NotFound | ErrorKind::Unsupported) => {
            Err(error)
        }
        outcome => Ok(outcome),
    }
}

/// As Hadoop has it.
pub(crate) fn is_hidden(name: &[u8]) -> bool {
    matches!(name, [b'.' | b'_', ..])
}

/// MapReduce numbers its files from zero, as howdah does.
pub(crate) fn check_numbers<'a>(names: impl Iterator<Item = &'a [u8]>) -> Result<(), String> {
    let number = |name: &[u8]| str::from_utf8(name.strip_prefix(b"part-m-")?).ok()?.parse::<usize>().ok();
    let numbers = std::collections::BTreeSet::from_iter(names.filter_map(number));
    let missing = (0..numbers.len()).find(|number| !numbers.contains(number));
    missing.map_or(Ok(()), |number| Err(format!("its file part-m-{number:05} is missing")))
}

impl Packed {
    /// Checks its length and its checksum, and decodes nothing.
    pub fn check(&self, run: &Run) -> Result<()> {
        self.download(run, |_| Ok(())).map(drop)
    }

    /// Damage may come to light only after `take` has had cells that are wrong.
    pub fn read(&self, run: &Run, mut take: impl FnMut(Cell) -> Result<()>) -> Result<(u64, String)> {
        let mut refusal = None;
        let mut take = |cell: Cell| take(cell).map_err(|error| io::Error::other(refusal.insert(error).clone()));
        let outcome = self.download(run, |download| {
            let (is_gzip, input) = begins_with(download, &GZIP)?;
            match is_gzip {
                true => unpack(BufReader::with_capacity(BUFFER, MultiGzDecoder::new(input)), &mut take),
                false => unpack(input, &mut take),
            }
        });
        refusal.map_or(outcome, Err)
    }

    /// What an index would say of it, but for its path.
    pub fn describe(&self, run: &Run) -> Result<File> {
        let mut contents = Contents::default();
        let (bytes, sha256) = self.read(run, |cell| {
            contents.add(&cell, Hashes::of(&cell));
            Ok(())
        })?;
        Ok(File { path: String::new(), bytes, sha256, contents })
    }

    pub fn damaged(&self, cause: impl std::fmt::Display) -> Error {
        self.place.error(ErrorKind::Corrupt, format_args!("it is damaged: {cause}"))
    }

    fn download(&self, run: &Run, decode: impl FnOnce(&mut Download) -> io::Result<()>) -> Result<(u64, String)> {
        let open = async { self.place.open(&self.place.entry(Detail::ForReading).await?).await };
        let file = Handle::current().block_on(run.unless_stopped(open))?;
        run.progress.plan(file.length());
        let (pieces, sha256) = (run.bandwidth.pace(file.read(0..file.length())), Context::new(&SHA256));
        let mut download = Download { run, pieces, piece: Bytes::new(), sha256, size: 0, failure: None };
        let decoded = decode(&mut download).and_then(|()| drain(&mut download));
        run.progress.advance(0);
        download.failure.map_or(Ok(()), Err)?;
        decoded.map_err(|cause| match cause.kind() {
            io::ErrorKind::Unsupported => self.place.error(ErrorKind::Unsupported, cause),
            io::ErrorKind::UnexpectedEof => self.damaged("it ends too soon"),
            _ => self.damaged(cause.to_string().replace(char::is_control, " ")),
        })?;
        let found = (download.size, hex::encode(download.sha256.finish()));
        match self.recorded.as_ref().is_some_and(|it| (it.bytes, &it.sha256) != (found.0, &found.1)) {
            true => Err(self.damaged("it does not have the length and the checksum that were recorded")),
            false => Ok(found),
        }
    }
}

fn drain(input: &mut impl BufRead) -> io::Result<()> {
    while let count @ 1.. = input.fill_buf()?.len() {
        input.consume(count);
    }
    Ok(())
}

fn begins_with(mut input: impl BufRead, magic: &[u8]) -> io::Result<(bool, impl BufRead)> {
    let mut head = Vec::new();
    input.by_ref().take(magic.len() as u64).read_to_end(&mut head)?;
    if head.is_empty() {
        return Err(io::ErrorKind::UnexpectedEof.into());
    }
    Ok((head == magic, Read::chain(io::Cursor::new(head), input)))
}

fn unpack(input: impl BufRead, take: &mut impl FnMut(Cell) -> io::Result<()>) -> io::Result<()> {
    let (is_sequence_file, input) = begins_with(input, SEQUENCE_FILE)?;
    if is_sequence_file {
        return hbase::export::read(input, take);
    }
    let (mut tar, mut is_first, mut files) = (tar::Archive::new(input), true, Vec::new());
    for entry in tar.entries()? {
        let entry = entry.map_err(|error| match is_first {
            true => io::Error::other("it is neither a SequenceFile nor a tar"),
            false => error,
        })?;
        let path = entry.path_bytes().into_owned();
        let mut names = path.split(|byte| *byte == b'/');
        if names.clone().any(|name| name == UNFINISHED.as_bytes()) {
            return Err(io::Error::other(IS_UNFINISHED));
        }
        let is_skipped = names.next_back().is_some_and(is_hidden) || names.next_back() == Some(b"_logs");
        let kind = entry.header().entry_type();
        if !is_skipped && !kind.is_dir() && !kind.is_pax_global_extensions() {
            let named = |error: io::Error| io::Error::new(error.kind(), format!("{}: {error}", path.escape_ascii()));
            hbase::export::read(BufReader::with_capacity(BUFFER, entry), &mut *take).map_err(named)?;
            files.push(path.rsplit(|byte| *byte == b'/').next().unwrap_or_default().to_vec());
        }
        is_first = false;
    }
    if files.is_empty() {
        return Err(io::Error::other("it has no SequenceFile, so its Export has failed"));
    }
    check_numbers(files.iter().map(Vec::as_slice)).map_err(io::Error::other)?;
    // gzip's own checksum comes after the tar's end.
    drain(&mut tar.into_inner())
}
