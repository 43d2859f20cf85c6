//! What is refused before anything is changed: what DistCp refuses, and the deletes that it should.

use copy::Attribute;
use hadoop::Config;
use store::{Detail, Entry, ErrorKind, Name, Path, Place};

use crate::Arguments;
use crate::exit::{Code, Result};
use crate::file_systems::Uri;
use crate::layout::Target;
use crate::sources::Found;

pub(crate) const ON_PURPOSE: &str = "howdah.distcp.allow-mass-delete";

pub(crate) async fn check_target(arguments: &Arguments, config: &Config, target: &Target) -> Result<()> {
    check_attributes(arguments, &target.uri)?;
    if arguments.attributes.contains(&Attribute::Acl) && has_acls_off(&target.place).await {
        return Err(Code::NoAcls.because(format_args!("{} has no ACLs for Hadoop; leave -pa out", target.uri)));
    }
    if config.get("distcp.copy.listing.class")?.is_some() {
        return Err(
            Code::Failed.because("distcp.copy.listing.class names Java code; list the sources in a file for -f")
        );
    }
    Ok(())
}

/// Hadoop knows of no ACLs or xattrs on a local disk, on either side.
pub(crate) fn check_attributes(arguments: &Arguments, side: &Uri) -> Result<()> {
    let needs = [(Attribute::Acl, Code::NoAcls, "ACLs", 'a'), (Attribute::XAttrs, Code::NoXAttrs, "xattrs", 'x')];
    let unmet = needs.into_iter().find(|(attribute, ..)| side.is_local() && arguments.attributes.contains(attribute));
    unmet.map_or(Ok(()), |(_, code, what, letter)| {
        Err(code.because(format_args!("{side} has no {what} for Hadoop; leave -p{letter} out")))
    })
}

/// A log is `part-m-00000`, as the output of many a job is.
pub(crate) async fn check_log(log: &Place, target: &Target) -> Result<()> {
    let cause = match log.stat(Detail::Brief).await? {
        _ if log.to_string() == target.place.to_string() => "is the target, whose files the log could replace",
        Some(entry) if !entry.is_directory() => "is a file",
        _ => return Ok(()),
    };
    Err(Code::Failed.because(format_args!("{log} {cause}; name another directory for -log")))
}

async fn has_acls_off(place: &Place) -> bool {
    let asked = place.at(Path::default()).extended(&Entry { has_acl: true, ..Entry::default() }).await;
    asked.is_err_and(|error| error.kind == ErrorKind::Unsupported) && place.store.objects().is_none()
}

pub(crate) fn check_views(sources: &[Found], target: &Target) -> Result<()> {
    let is_raw = |place: &Place| place.store.raw_view(&place.path).is_some();
    sources.iter().find(|source| is_raw(&source.place) != is_raw(&target.place)).map_or(Ok(()), |source| {
        let paths = format!("{} and {}", source.uri, target.uri);
        Err(Code::Invalid
            .because(format_args!("only one of {paths} is under /.reserved/raw; put both there, or neither")))
    })
}

/// DistCp takes an empty source, or one file, for all that the target should hold.
pub(crate) async fn check_deletes(config: &Config, sources: &[Found], target: &Target) -> Result<()> {
    if !target.entry.as_ref().is_some_and(Entry::is_directory) || config.flag(ON_PURPOSE)?.unwrap_or(false) {
        return Ok(());
    }
    let (spared, reason) = match sources {
        [file] if !file.entry.is_directory() => (file.uri.path.name(), "is one file"),
        _ if are_empty(sources).await? => (None, "is empty"),
        _ => return Ok(()),
    };
    let (count, Some(example)) = count_names(&target.place, spared).await? else { return Ok(()) };
    Err(Code::Failed.because(format_args!(
        "refused: {} {reason}, so DistCp would have deleted {count} of the files and whole directories in {}, such as \
         {example}; if that is meant, put -D{ON_PURPOSE}=true first",
        sources[0].uri, target.uri
    )))
}

async fn are_empty(sources: &[Found]) -> Result<bool> {
    for source in sources {
        if !source.entry.is_directory() {
            return Ok(false);
        }
        let mut listing = source.place.list(Detail::Brief);
        while let Some((name, _)) = listing.next().await? {
            if !copy::is_run_directory(&name) && !source.uri.child(&name).is_hidden() {
                return Ok(false);
            }
        }
    }
    Ok(true)
}

async fn count_names(directory: &Place, spared: Option<Name>) -> Result<(u64, Option<Name>)> {
    let (mut listing, mut count, mut first) = (directory.list(Detail::Brief), 0, None);
    while let Some((name, _)) = listing.next().await? {
        if Some(&name) != spared.as_ref() && !copy::is_run_directory(&name) {
            count += 1;
            first.get_or_insert(name);
        }
    }
    Ok((count, first))
}
